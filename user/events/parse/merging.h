// One event name can match several PMUs. This decides which of them are summed into one event.
#pragma once

#include <vector>

#include "events/event.h"

namespace perftally {

// Takes one event per PMU. The instances of one uncore PMU are merged, and so are the core types.
// Events that stay separate, such as c6-residency of cores and of packages, get their PMU's name
// added.
std::vector<Event> merge_across_pmus(std::vector<Event> singles);

// For --no-merge: returns one event per PMU, and one group per core type.
std::vector<EventGroup> unmerge(const EventGroup& group);

}  // namespace perftally
