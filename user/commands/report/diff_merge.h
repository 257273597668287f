// Merges two runs into one report for `report --diff`, so that their stacks can be compared.
#pragma once

#include "model/report.h"

namespace perftally {

// Both runs must have a profile and the same keys, which exclude function and dso. The result has
// `is_comparison` set, and no weights. It holds the events that both runs counted, in the old run's
// order: the Nth such event has the old run's counts in column 2N of each row, and the new run's in
// column 2N + 1. Throws if the runs share no event.
//
// Events are matched in three passes. The first compares whole names. The second ignores modifiers
// and sampling terms, but requires that both events or neither count only user mode. The third
// drops that requirement. A kernel-only event matches only another kernel-only event. It is an
// error if matched events have different units. An address without a symbol matches only the same
// offset.
//
// Rows are matched by their keys, functions by their name and their binary's name, and stacks by
// their functions. If each run has a binary that the other lacks, and their build ids or functions
// agree, the binary counts as renamed and is shown as "old => new".
Report merge_for_diff(const Report& old_run, const Report& new_run);

}  // namespace perftally
