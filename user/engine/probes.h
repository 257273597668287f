// Probes the features of the running kernel and PMU by trying them, since a version number does not
// show what was backported. The engines and `doctor` use these.
#pragma once

#include "events/plan.h"
#include "loader/tally_program.h"

namespace perftally {

// Whether an inherited event can have PERF_SAMPLE_READ (Linux 6.12).
bool can_inherit_sample_read();

// Whether read() can report lost records (Linux 6.0).
bool can_count_lost_records();

// Whether a thread still has its events at sched_process_exit. The tracepoints must be attached.
bool exit_tracepoint_sees_events(TallyProgram& program);

// Whether each of the plan's hardware events can be on its PMU twice at once.
bool percpu_counters_fit(const Plan& plan);

}  // namespace perftally
