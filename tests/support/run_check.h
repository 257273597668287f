// Runs `perftally check`, and compares its counts with those that a workload reports of itself.
#pragma once

#include "support/product.h"

namespace perftally::test {

struct CheckRun {
  Outcome outcome;
  CheckJson json;
  std::vector<Truth> truth;
};

// Throws unless the exit status is 1 exactly when the result has a disagreement.
CheckRun check(const Words& options, const Words& command = {});

testing::AssertionResult agrees(const CheckRun& run);

// Expects a row for each of the workload's threads, in which BPF and the kernel have at least the
// page faults that getrusage gave the thread.
void expect_faults_match_rusage(const CheckRun& run);

// Workloads that profilers often get wrong: forks, migration, short threads, reused tids, an exec
// from a thread, and SIGKILL. Each ends by itself.
std::vector<Words> standard_workloads();

}  // namespace perftally::test
