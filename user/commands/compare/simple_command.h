// Recognises a command line that a shell would only split into words. `compare` runs such a line
// directly, so that a shell's work is not in the counts.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

struct SimpleCommand {
  // The NAME=VALUE words before the program.
  std::vector<std::string> assignments;
  // Never empty.
  std::vector<std::string> words;
};

// Treats blanks, quotes and backslashes as POSIX sh does. Empty if the line has any other syntax.
std::optional<SimpleCommand> parse_simple_command(std::string_view line);

}  // namespace perftally
