// Adds up rows by cgroup as `perf stat -G` does: each cgroup includes its descendants.
#pragma once

#include "model/report.h"

namespace perftally {

// Keeps only the rows of the chosen cgroups. If one of them contains another, the rows add up to
// more than the total.
void sum_cgroup_subtrees(Report& report, const CgroupSelection& choice);

}  // namespace perftally
