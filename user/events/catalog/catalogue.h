// Lists the names and descriptions of a machine's events, for `list` and for shell completion.
#pragma once

#include <vector>

#include "events/catalog/listing.h"
#include "events/catalog/sources.h"

namespace perftally {

// Leaves out what requires resolving each event: its PMU, unit and availability, and a tracepoint's
// description. For tracepoints, throws if tracefs cannot be read.
std::vector<ListedEvent> catalogue(Category category, EventSources& sources);

}  // namespace perftally
