// Reads the letters after an event's colon.
#pragma once

#include "events/event.h"
#include "events/parse/syntax.h"

namespace perftally {

// `text` is the list of events in which they stand.
void apply_modifiers(std::string_view text, const Word& letters, Modifiers& modifiers);

}  // namespace perftally
