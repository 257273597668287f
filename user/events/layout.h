// Expands a plan into the individual events to open, for the uncore engine and for --dry-run.
#pragma once

#include <vector>

#include "events/opening.h"
#include "events/plan.h"

namespace perftally {

// One event on one of its PMUs. It points into a plan.
struct EventPart {
  std::size_t index;  // among the plan's events, or among its uncore events
  const Event* event;
  const PmuPart* part;
};

// Uncore events that are opened as one group, on one PMU instance and one CPU.
struct BoxGroup {
  Cpu cpu;
  std::vector<EventPart> members;
};

std::vector<BoxGroup> box_groups(const Plan& plan);

// What --dry-run prints.
std::vector<Opening> list_openings(const Plan& plan);

}  // namespace perftally
