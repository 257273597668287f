// Decides how many runs `compare --fail-above` makes when the user has not fixed that with -r.
#pragma once

#include <array>
#include <functional>

#include "base/clock.h"
#include "commands/compare/benchmark.h"

namespace perftally {

// The gate is evaluated only after these numbers of runs. Sequential testing calls each evaluation
// a "look". The looks share the allowed error rate equally, so stopping at the first look that
// decides the gate cannot raise that rate.
inline constexpr std::array<std::size_t, 6> kRunsAtLooks{10, 20, 40, 80, 160, 320};
// When runs have been added for this long, an undecided gate gets no further round.
inline constexpr std::uint64_t kMaxAddedNs = 600 * kNsPerSecond;

struct UndecidedCounts {
  // The measures whose confidence interval contains the threshold.
  std::size_t all = 0;
  // How many of those intervals owe nearly all their width to the baseline's variance, so that more
  // runs would hardly narrow them.
  std::size_t limited_by_baseline = 0;
};

UndecidedCounts count_undecided(const BenchmarkResult& result);

// Calls `run_round` to add one run of each command to `benchmark`, for as long as more runs could
// decide the gate. `benchmark` must already have the runs of the first look, and the threshold's
// `looks` must be the size of kRunsAtLooks. `run_round` is given the number of runs at the next
// look, and returns false to end the loop.
void run_until_decided(const Benchmark& benchmark, const std::optional<Baseline>& baseline,
                       const Threshold& threshold,
                       const std::function<bool(std::size_t planned_runs)>& run_round,
                       const std::function<std::uint64_t()>& clock = now_ns);

}  // namespace perftally
