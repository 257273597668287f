// Turns a plan into the constants and sizes with which the BPF programs are loaded.
#pragma once

#include <cstdint>

#include "events/plan.h"
#include "loader/tally_program.h"

namespace perftally {

// One bit for each index in Plan::events.
using EventSet = std::uint64_t;

inline bool has_event(EventSet set, std::size_t event) {
  return ((set >> event) & 1U) != 0;
}

EventSet events_of(const PlannedGroup& group);

// BPF can read an inherited event only from its `count` field, which is stale for clocks and
// hardware events. Those get their counts from per-CPU twins. So do the members of a group that is
// likely to be throttled, or of which a thread has a copy for each CPU, and all events of a task
// that has lost its own.
EventSet readable_in_place(const Plan& plan);

// The context switches of tasks need no per-CPU counter, which would slow those of all other tasks.
// Those of whole CPUs do, as not every kernel reports them all to the switch hook.
EventSet counted_by_hook(const Plan& plan);

// `event_ids` is how many ids the programs may be given for tasks.
TallySetup program_setup(const Plan& plan, EventSet inherited, std::size_t event_ids,
                         bool pass_samples);

}  // namespace perftally
