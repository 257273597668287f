// Parses the output of `perftally list --format json`.
#pragma once

#include <map>
#include <optional>

#include "support/process.h"

namespace perftally::test {

struct ListedJson {
  std::string kind;
  std::string description;
  std::string unit;
  std::string reason;
  std::optional<bool> opens;
  bool user_only = false;
};

// Returns the events by name. Throws if a name appears twice.
std::map<std::string, ListedJson> parse_listing(const std::string& text);

}  // namespace perftally::test
