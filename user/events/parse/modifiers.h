// Parses the modifier letters after an event's colon, as in cycles:u.
#pragma once

#include "events/event.h"
#include "events/parse/syntax.h"

namespace perftally {

// `text` is the whole event list, which errors quote.
void apply_modifiers(std::string_view text, const Word& letters, Modifiers& modifiers);

}  // namespace perftally
