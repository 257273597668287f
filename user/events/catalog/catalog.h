// Lists the names and descriptions of a machine's events, for `list` and for shell completion.
#pragma once

#include <vector>

#include "events/catalog/event_sources.h"
#include "events/catalog/listed_event.h"

namespace perftally {

// Leaves out what requires resolving each event: its PMU, unit and availability, and a tracepoint's
// description. For tracepoints, throws if tracefs cannot be read.
std::vector<ListedEvent> list_catalog(Category category, EventSources& sources);

}  // namespace perftally
