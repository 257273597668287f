// Gathers the events that a request stands for.
#pragma once

#include <vector>

#include "events/plan.h"

namespace perftally {

// Looked up, and fitted to the target. No group mixes the events of tasks, uncore and tools.
std::vector<EventGroup> requested_events(const Request& request);

// What `perf stat` counts here unless it is told otherwise, as a list.
std::string perf_stat_defaults(const Request& request);

}  // namespace perftally
