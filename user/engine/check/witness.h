// The extra data that the engines collect in a `check` run, for comparison with the BPF maps.
#pragma once

#include "base/scratch_file.h"
#include "engine/check/testimony.h"

namespace perftally {

// The engines fill it in at their last read().
struct Witness {
  Testimony testimony;
  // The records of the ring buffers, as a perf.data file whose first events are the run's columns.
  // It is empty if the run has only uncore events.
  std::optional<ScratchFile> records;
};

inline Error hotplug_spoils_check() {
  return Error("a CPU went offline or came online, so the two sides cannot be compared",
               "run the check again");
}

}  // namespace perftally
