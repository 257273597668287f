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
  // The tracepoint events that were test-opened. Keep these open until an engine has opened its own
  // events. Closing the last event of a tracepoint takes tens of milliseconds. Also, the kernel's
  // perf subsystem must attach to the tracepoint before our BPF programs do, or the event is
  // counted for the wrong task.
  std::vector<Fd> tracepoints;
};

// Builds a plan from the request, and validates it against this machine.
ValidatedPlan validate_plan(const Request& request, const Messages& messages);

}  // namespace perftally
