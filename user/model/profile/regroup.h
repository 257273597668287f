// Regroups a report by other --by keys: coarser ones, or those that need its profile, such as
// function.
#pragma once

#include "model/report.h"

namespace perftally {

// Returns whether rows by `have` hold everything that rows by `want` need. It ignores the function
// and binary keys.
bool can_regroup(const Keys& have, const Keys& want);

// For a key such as function or binary, the report must have a profile. Each row then counts the
// stacks that end in its code, `inclusive` counts those that pass through it, and counts without a
// sample become unattributed. The result keeps the profile only for its names. For other keys, the
// profile's cells move to the new rows.
Report regroup(const Report& report, const Keys& keys);

}  // namespace perftally
