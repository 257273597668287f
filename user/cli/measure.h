// Runs one measurement from the command line: launch, count, print, and end.
#pragma once

#include "cli/options.h"

namespace perftally {

// Returns the exit status.
int measure(MeasureOptions options);

}  // namespace perftally
