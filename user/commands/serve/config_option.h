// The option `serve --config FILE`, which reads further options from a file.
#pragma once

#include "cli/options/parser.h"

namespace perftally {

// An option on the command line overrides the same one in the file, and those that exclude it.
void add_config_option(Parser& parser);

}  // namespace perftally
