// Decides whether a group that samples on whole CPUs gets a second copy that only counts. The
// percpu and user engines share the rule.
#pragma once

#include "events/plan.h"

namespace perftally {

// The kernel stops a whole group while it throttles its sampler. An idle CPU has no ticks, so there
// it throttles at any rate. A copy of software events takes no hardware counter, so they always get
// one. Hardware events get one if the PMU can hold it. mem-loads, mem-stores and IBS never do,
// since they count only while they sample. A throttled group without a copy has incomplete totals.
inline bool needs_counting_copy_on_cpus(const Plan& plan, const PlannedGroup& group) {
  return group.needs_counting_copy || !plan.may_multiplex(group) || group.counting_copy_fits;
}

}  // namespace perftally
