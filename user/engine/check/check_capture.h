// The extra data that the engines collect in a `check` run, for comparison with the BPF maps.
#pragma once

#include "base/temp_file.h"
#include "engine/check/kernel_counts.h"

namespace perftally {

// The engines fill it in at their last read().
struct CheckCapture {
  KernelCounts kernel_counts;
  // The records of the ring buffers, as a perf.data file that begins with the run's own events, in
  // the order of Plan::events. It is empty if the run has only uncore events.
  std::optional<TempFile> records;
};

inline Error hotplug_during_check_error() {
  return Error("a CPU went offline or came online, so the two sides cannot be compared",
               "run the check again");
}

}  // namespace perftally
