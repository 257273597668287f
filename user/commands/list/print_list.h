// Prints the result of `list` as a table or as JSON.
#pragma once

#include <span>

#include "events/catalog/catalog.h"
#include "formats/writer.h"

namespace perftally {

void write_listing_table(std::span<const ListedEvent> events, const Sink& sink);
void write_listing_json(std::span<const ListedEvent> events, const Sink& sink);

}  // namespace perftally
