// The option `serve --config FILE`, which reads further options from a file.
#pragma once

#include "cli/options/parser.h"

namespace perftally {

// An option on the command line overrides the same one in the file. Each of `exclusive_groups` is a
// list of options, and any one of them on the command line overrides them all.
void add_config_option(Parser& parser, std::vector<std::string> exclusive_groups);

}  // namespace perftally
