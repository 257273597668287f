// Checks whether a perf.data file holds the data that the --by keys need.
#pragma once

#include "perfdata/recording.h"

namespace perftally {

// Returns the default keys: thread, or the aggregation that `perf stat record` used if the file
// shows it.
Keys recorded_keys(const Recording& recording);

// Throws if the file lacks what the keys need.
void require_keys(const Recording& recording, const Keys& keys);
// Throws if the file lacks the addresses that functions, binaries and stacks need.
void require_code(const Recording& recording);

// Returns the error for a sample or a reading that turns out to have no CPU.
Error missing_cpu_error(const Recording& recording);

}  // namespace perftally
