// Lines up two runs in one report, so that their functions and stacks can be compared.
#pragma once

#include "model/report.h"

namespace perftally {

// Both have profiles, and the same keys, none of code. The result has `is_comparison`, no weights,
// and the events that both counted, in the old run's order: at 2N the old run's, at 2N + 1 the new
// one's. Throws if there is none.
//
// Rows are matched by their keys, functions by their names and those of their binaries, and stacks
// by their functions. A binary that only the old run has is taken for one that only the new run
// has, if their functions or build ids agree. It is then named "old => new".
Report side_by_side(const Report& old_run, const Report& new_run);

}  // namespace perftally
