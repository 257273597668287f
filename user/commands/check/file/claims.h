// Another tool's results for a recording: how they are read, and held against the right ones.
#pragma once

#include "commands/check/file/misreadings.h"
#include "commands/check/verdict.h"

namespace perftally {

struct Claim {
  // From 1 for the header, without empty lines.
  std::size_t row = 0;
  std::string event;
  Tid tid{};
  // A negative one wraps around, as it would have in the tool.
  std::uint64_t period = 0;
  bool is_negative = false;
};

// CSV with the columns event, tid and period (or value), among any others. Throws Malformed.
std::vector<Claim> parse_claims(std::string_view text);

// `events` are the names of the events, by the index that `sums` uses.
void judge_claims(const std::vector<Claim>& claims, const std::vector<std::string>& events,
                  const Misreadings& sums, Verdict& verdict);

}  // namespace perftally
