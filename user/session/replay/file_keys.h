// The keys by which a recording's counts can be split.
#pragma once

#include "perfdata/recording.h"

namespace perftally {

// Threads, or what `perf stat record` showed as far as the file tells it.
Keys recorded_keys(const Recording& recording);

// Throws if the file lacks what the keys need.
void require_keys(const Recording& recording, const Keys& keys);
// Likewise for functions, binaries and stacks.
void require_code(const Recording& recording);

// For a count that turns out to have no CPU.
Error lacks_cpus(const Recording& recording);

}  // namespace perftally
