// Rows by cgroup as perf has them: each also holds the rows below it.
#pragma once

#include "model/report.h"

namespace perftally {

// Leaves only rows of the chosen cgroups. Where one is below another, they then add up to more than
// the total.
void sum_subtrees(Report& report, const CgroupChoice& choice);

}  // namespace perftally
