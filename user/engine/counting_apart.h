// When a group that samples on each CPU needs a second copy for its counts.
#pragma once

#include "events/plan.h"

namespace perftally {

// The kernel stops a group whose sampler it throttles, and on an idle CPU it throttles a clock at
// any rate. A copy of software events costs no hardware counter, so those always have one.
inline bool counts_apart_on_cpus(const Plan& plan, const PlannedGroup& group) {
  return group.counts_apart || !plan.may_multiplex(group) ||
         (plan.samples_clock(group) && group.has_room);
}

}  // namespace perftally
