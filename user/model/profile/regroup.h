// The rows of a report under other keys: coarser ones, and those of its profile.
#pragma once

#include "model/report.h"

namespace perftally {

// Whether rows by `have` tell all that rows by `want` need, apart from functions and binaries.
bool can_regroup(const Keys& have, const Keys& want);

// With a key of code, the report must have a profile. A row then holds the stacks that end in its
// code, `inclusive` those that pass through it, and what no sample covers becomes unattributed. The
// result's profile only names the code. With other keys, the profile follows the rows.
Report regroup(const Report& report, const Keys& keys);

}  // namespace perftally
