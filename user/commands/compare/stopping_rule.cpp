#include "commands/compare/stopping_rule.h"

namespace perftally {
namespace {

bool needs_more_runs(const BenchmarkResult& result) {
  if (result.gate != ThresholdResult::kUnknown) return false;
  for (const CommandResult& command : result.all)
    for (const QuantityResult& line : command.quantities)
      if (is_undecided(line) && !is_limited_by_baseline(result, line)) return true;
  return false;
}

}  // namespace

bool is_undecided(const QuantityResult& line) {
  return line.gate == ThresholdResult::kUnknown && line.change;
}

bool is_limited_by_baseline(const BenchmarkResult& result, const QuantityResult& line) {
  // Above this share, no number of runs would narrow the interval by more than 5%.
  constexpr double kMinShare = 0.9;
  return result.baseline != nullptr && line.change && line.change->share_of_before >= kMinShare;
}

void run_until_decided(const Benchmark& benchmark, const std::optional<Baseline>& baseline,
                       const Threshold& threshold,
                       const std::function<bool(std::size_t planned_runs)>& run_round,
                       const std::function<std::uint64_t()>& clock) {
  const std::uint64_t deadline_ns = clock() + kMaxAddedNs;
  for (std::size_t look = 1; look < kRunsAtLooks.size(); ++look) {
    if (!needs_more_runs(evaluate_benchmark(benchmark, baseline, threshold))) return;
    for (std::size_t run = kRunsAtLooks[look - 1]; run < kRunsAtLooks[look]; ++run)
      if (clock() >= deadline_ns || !run_round(kRunsAtLooks[look])) return;
  }
}

}  // namespace perftally
