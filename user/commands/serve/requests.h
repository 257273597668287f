// Turns what `serve` is asked to count into the requests of its sessions.
#pragma once

#include <vector>

#include "events/plan.h"

namespace perftally {

// As parse_keys(), but it throws for keys that make no sense as labels, and never suggests those.
Keys parse_series_keys(std::string_view text);

// One for the events that are only counted, and one for those that are sampled for their weights.
// In a single session all would be sampled, and a clock would need a timer on every CPU.
std::vector<Request> counting_requests(const Request& asked);

// Of the same target.
Request profile_request(const Request& asked, std::uint64_t frequency);

}  // namespace perftally
