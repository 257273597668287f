// Looks up the names in a list of events.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/event.h"

namespace perftally {

class EventSources;

// `text` is in perf's syntax. An error points at the place, and suggests near names.
std::vector<EventGroup> resolve_events(std::string_view text, const std::string& sysfs,
                                       bool sampling = false);
// For many lists.
std::vector<EventGroup> resolve_events(std::string_view text, EventSources& sources,
                                       bool sampling = false);

}  // namespace perftally
