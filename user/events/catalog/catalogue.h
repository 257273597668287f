// The names of all events of a machine, with their descriptions.
#pragma once

#include <vector>

#include "events/catalog/listing.h"
#include "events/catalog/sources.h"

namespace perftally {

// Without what takes a look at each event: its PMU, unit and openness, and a tracepoint's
// description. For tracepoints, throws if tracefs cannot be read.
std::vector<ListedEvent> catalogue(Category category, EventSources& sources);

}  // namespace perftally
