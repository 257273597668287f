// When a group that samples on each CPU needs a second copy for its counts.
#pragma once

#include "events/plan.h"

namespace perftally {

// The kernel stops a group whose sampler it throttles. An idle CPU has no ticks, so there it
// throttles at any rate. A copy of software events costs no hardware counter, so those always have
// one, and the others have one where it fits.
inline bool counts_apart_on_cpus(const Plan& plan, const PlannedGroup& group) {
  return group.counts_apart || !plan.may_multiplex(group) || group.has_room;
}

}  // namespace perftally
