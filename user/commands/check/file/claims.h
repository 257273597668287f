// `check --against`: parses another tool's results for a recording, and compares them with the
// correct sums.
#pragma once

#include "commands/check/file/misreadings.h"
#include "commands/check/verdict.h"

namespace perftally {

// One row of the other tool's CSV file.
struct Claim {
  // The row's number, for messages. The header is row 1, and empty lines do not count.
  std::size_t row = 0;
  std::string event;
  Tid tid{};
  // A negative period is stored modulo 2^64, as the tool's own unsigned sum would be.
  std::uint64_t period = 0;
  bool is_negative = false;
};

// Parses CSV that has the columns event, tid and period (or value), in any order and among any
// others. Throws Malformed.
std::vector<Claim> parse_claims(std::string_view text);

// Adds a finding for each wrong, missing or extra row, with the decoding bug that would explain it.
// `events` holds the file's event names, indexed as in `sums`.
void judge_claims(const std::vector<Claim>& claims, const std::vector<std::string>& events,
                  const Misreadings& sums, Verdict& verdict);

}  // namespace perftally
