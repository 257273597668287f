// Recognises a line that a shell would only split into words, so that it can run without one.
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

// Takes blanks, quotes and backslashes as POSIX's sh does. Empty if the line has any other syntax.
std::optional<SimpleCommand> parse_simple_command(std::string_view line);

}  // namespace perftally
