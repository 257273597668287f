// Runs `perftally check`, and holds its figures against a workload's own.
#pragma once

#include "support/product.h"

namespace perftally::test {

struct Check {
  Outcome outcome;
  VerdictJson verdict;
  std::vector<Truth> truth;
};

// Throws unless the exit status is 1 exactly when the verdict is a disagreement.
Check check(const Words& options, const Words& command = {});

testing::AssertionResult agrees(const Check& run);

// Whether PERF_RECORD_READ works, which it does not in some stable kernels.
bool kernel_tells_exits();

// Each of the workload's threads has a line, in which BPF and the kernel have at least the page
// faults that getrusage gave it.
void expect_own_faults(const Check& run);

// Those of field cases 1 to 4 and 6, which end by themselves.
std::vector<Words> field_workloads();

}  // namespace perftally::test
