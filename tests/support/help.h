// What the built perftally's --help says.
#pragma once

#include <set>

#include "support/process.h"

namespace perftally::test {

struct HelpText {
  // Each spelling, with its dashes.
  std::set<std::string> options;
  Words examples;
};

Words command_names();
HelpText help_of(const std::string& command);

}  // namespace perftally::test
