// Splits the file of `serve --config` into names and values, without interpreting them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

struct Setting {
  // "FILE:LINE".
  std::string origin;
  // The name as the command line spells it, such as "--max-series" for "Max_Series".
  std::string option;
  // A list in brackets becomes a comma-separated list. Unset if the line has no "=".
  std::optional<std::string> value;
};

// Parses lines of NAME = VALUE, as in INI and TOML. The only header allowed is [`section`]. CLI11's
// own reader will not do: it splits a list of events at each comma and space, skips short lines,
// and reports no line numbers.
std::vector<Setting> parse_settings(std::string_view text, const std::string& path,
                                    std::string_view section);

}  // namespace perftally
