// Writes down what read() says of the events of a checked run.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/check/tellers.h"
#include "engine/check/testimony.h"
#include "perf/group.h"

namespace perftally {

struct CheckedGroups {
  const Plan& plan;
  // Trackers, tellers, copies for each CPU, and the counters that follow a thread everywhere.
  std::vector<OpenGroup*> groups;
  const Tellers& tellers;
  // With only those fields set that say how each event was opened.
  std::vector<WitnessedEvent> events;
};

// Reads every group, and returns each event's sum over its copies.
std::vector<std::uint64_t> read_copies(const CheckedGroups& checked);

// Once the groups have stopped. The testimony must have its times.
void testify(const CheckedGroups& checked, Testimony& testimony);

}  // namespace perftally
