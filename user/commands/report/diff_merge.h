// Merges two runs into one report for `report --diff`, so that their stacks can be compared.
#pragma once

#include "model/report.h"

namespace perftally {

// Both runs must have a profile and the same keys, which exclude function and dso. The result has
// `is_comparison` set, and no weights. It holds the events that both runs counted, in the old run's
// order: column 2N is from the old run, and 2N + 1 from the new one. Throws if the runs share no
// event.
//
// Events are matched by name, or else without their modifiers and sampling terms, and those that
// count the same modes first. A kernel-only event matches only another such event. Different units
// are an error. An address without a symbol matches only the same offset.
//
// Rows are matched by their keys, functions by their name and their binary's name, and stacks by
// their functions. If each run has a binary that the other lacks, and their build ids or functions
// agree, the binary counts as renamed and is shown as "old => new".
Report merge_for_diff(const Report& old_run, const Report& new_run);

}  // namespace perftally
