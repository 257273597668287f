// Says why a name is no event, and what may have been meant.
#pragma once

#include "events/catalog/sources.h"
#include "events/parse/syntax.h"

namespace perftally {

// `text` is the whole list, into which the error points.
Error unknown_event(std::string_view text, const EventSyntax& syntax, EventSources& sources);

}  // namespace perftally
