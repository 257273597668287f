// The option `serve --config FILE`, which reads further options from a file.
#pragma once

#include "cli/options/parser.h"

namespace perftally {

// An option on the command line overrides the same option in the file, and also any option in the
// file that conflicts with it.
void add_config_option(Parser& parser);

}  // namespace perftally
