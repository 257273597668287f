// The entry point of events/parse: turns the text of an -e option into groups of resolved events.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/event.h"

namespace perftally {

class EventSources;

// `text` is in perf's syntax. An error marks the position, and suggests similar names.
std::vector<EventGroup> resolve_events(std::string_view text, const std::string& sysfs,
                                       bool sampling = false);
// Reuses `sources`, for callers that resolve many lists.
std::vector<EventGroup> resolve_events(std::string_view text, EventSources& sources,
                                       bool sampling = false);

}  // namespace perftally
