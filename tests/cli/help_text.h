// Parses the output of `perftally --help` and `perftally COMMAND --help`.
#pragma once

#include <set>

#include "support/process.h"

namespace perftally::test {

struct HelpText {
  // Every name of every option, with its dashes.
  std::set<std::string> options;
  Words examples;
};

Words command_names();
HelpText help_of(const std::string& command);

}  // namespace perftally::test
