// Builds the plan for a request. Each requested event is first test-opened on this machine, so that
// the plan holds only events that work.
#pragma once

#include <vector>

#include "base/fd.h"
#include "base/messages.h"
#include "events/plan.h"
#include "model/report.h"

namespace perftally {

struct ValidatedPlan {
  Plan plan;
  // Every requested event, in order, with its column if it is in the plan.
  std::vector<EventInfo> events;
  // Keep these open until an engine has opened its own events. Closing the last event of a
  // tracepoint takes tens of milliseconds. And perf must attach to the tracepoint before our BPF
  // programs do, or it counts for the wrong task.
  std::vector<Fd> tracepoints;
};

ValidatedPlan validate_plan(const Request& request, const Messages& messages);

}  // namespace perftally
