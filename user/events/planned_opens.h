// Expands a plan into the individual events to open, for the uncore engine and for --dry-run.
#pragma once

#include <vector>

#include "events/plan.h"
#include "events/planned_open.h"

namespace perftally {

// One event on one of its PMUs. It points into a plan.
struct EventPart {
  std::size_t index;  // among the plan's events, or among its uncore events
  const Event* event;
  const PmuPart* part;
};

// Uncore events that are opened as one group, on one PMU instance and one CPU.
struct UncorePmuGroup {
  Cpu cpu;
  std::vector<EventPart> members;
};

std::vector<UncorePmuGroup> uncore_pmu_groups(const Plan& plan);

// What --dry-run prints.
std::vector<PlannedOpen> list_planned_opens(const Plan& plan);

}  // namespace perftally
