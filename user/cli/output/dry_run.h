// Prints what a run would open, for --dry-run.
#pragma once

#include "cli/options/options.h"

namespace perftally {

void print_dry_run(const MeasureOptions& options);

}  // namespace perftally
