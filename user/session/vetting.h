// Tries each requested event on this machine, with these rights, before a plan relies on it.
#pragma once

#include <vector>

#include "base/fd.h"
#include "base/messages.h"
#include "events/plan.h"
#include "model/report.h"

namespace perftally {

struct VettedPlan {
  Plan plan;
  // Every requested event, in order, with its column if it is in the plan.
  std::vector<EventInfo> events;
  // Hold these until an engine has opened its own. Closing the last event of a tracepoint takes
  // tens of milliseconds; and perf must be on it before our hooks are, to count it for the right
  // task.
  std::vector<Fd> tracepoints;
};

VettedPlan vet(const Request& request, const Messages& messages);

}  // namespace perftally
