// Builds the error for an unknown event name, with suggestions.
#pragma once

#include "events/catalog/event_sources.h"
#include "events/parse/syntax.h"

namespace perftally {

// `text` is the whole event list, which the error quotes.
Error unknown_event(std::string_view text, const EventSyntax& syntax, EventSources& sources);

}  // namespace perftally
