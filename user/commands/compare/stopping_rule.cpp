#include "commands/compare/stopping_rule.h"

namespace perftally {

UndecidedCounts count_undecided(const BenchmarkResult& result) {
  // Above this share, no number of runs would narrow the interval by more than 5%.
  constexpr double kMinShare = 0.9;
  UndecidedCounts counts;
  for (const CommandResult& command : result.all) {
    for (const MeasureResult& line : command.measures) {
      if (line.gate != ThresholdResult::kUnknown || !line.change) continue;
      ++counts.all;
      if (result.baseline != nullptr && line.change->share_of_before >= kMinShare)
        ++counts.limited_by_baseline;
    }
  }
  return counts;
}

void run_until_decided(const Benchmark& benchmark, const std::optional<Baseline>& baseline,
                       const Threshold& threshold,
                       const std::function<bool(std::size_t planned_runs)>& run_round,
                       const std::function<std::uint64_t()>& clock) {
  const std::uint64_t deadline_ns = clock() + kMaxAddedNs;
  for (std::size_t look = 1; look < kRunsAtLooks.size(); ++look) {
    const BenchmarkResult result = evaluate_benchmark(benchmark, baseline, threshold);
    const UndecidedCounts undecided = count_undecided(result);
    if (result.gate != ThresholdResult::kUnknown || undecided.all == undecided.limited_by_baseline)
      return;
    for (std::size_t run = kRunsAtLooks[look - 1]; run < kRunsAtLooks[look]; ++run)
      if (clock() >= deadline_ns || !run_round(kRunsAtLooks[look])) return;
  }
}

}  // namespace perftally
