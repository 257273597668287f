// What the `user` engine has the kernel sample, and what those samples then stand for.
#pragma once

#include "engine/engine.h"
#include "model/records/sample_account.h"
#include "perf/attr.h"

namespace perftally {

// Gives rates to a plan of `stat` whose rows are by task, since only samples name one.
Plan with_rates(Plan plan);

// Changes the groups that this kernel cannot sample as planned, and warns of rows that will be
// estimates.
void ask_for_samples(Plan& plan, OpenMode& mode, const Messages& messages);

// Whether a task's row of the event may hold other tasks' counts, in the mode of ask_for_samples().
bool estimates_rows(const Plan& plan, const OpenMode& mode, std::size_t index);

SampleAccount::Source sample_source(const Plan& plan, std::size_t index);

}  // namespace perftally
