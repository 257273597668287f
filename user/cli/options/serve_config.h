// Splits a configuration file into settings, without knowing what they mean.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

struct Setting {
  // "FILE:LINE".
  std::string origin;
  // As on the command line, such as "--max-series" for "Max_Series".
  std::string option;
  // A list in brackets becomes one with commas. Empty for a name alone.
  std::optional<std::string> value;
};

// Lines of NAME = VALUE, as in INI and TOML. CLI11's own reader would cut a list of events at each
// comma and space, pass over short lines, and not know the number of a faulty one. The only section
// that may be named is `section`.
std::vector<Setting> parse_settings(std::string_view text, const std::string& path,
                                    std::string_view section);

}  // namespace perftally
