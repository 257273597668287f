// What a checked run gathers beside its BPF maps.
#pragma once

#include "base/scratch_file.h"
#include "engine/check/testimony.h"

namespace perftally {

// The engines fill it in at their last read().
struct Witness {
  Testimony testimony;
  // The records of the rings, as a perf.data file whose first events are the run's columns. Empty
  // if all events are uncore ones.
  std::optional<ScratchFile> records;
};

inline Error hotplug_spoils_check() {
  return Error("a CPU went offline or came online, so the two sides cannot be compared",
               "run the check again");
}

}  // namespace perftally
