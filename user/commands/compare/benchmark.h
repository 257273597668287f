// The data of one `compare` run: each command's values in each run, and the result of comparing the
// commands. The runner fills in a Benchmark, and result_formats.h prints a BenchmarkResult.
#pragma once

#include <random>

#include "commands/compare/statistics.h"
#include "model/report.h"

namespace perftally {

inline constexpr std::string_view kWallTime = "wall-time";
inline constexpr std::string_view kPeakMemory = "peak-memory";
inline constexpr std::size_t kMaxRuns = 100'000;

// The values of one measure, such as wall time or an event, in all runs of one command.
struct RunValues {
  std::string name;
  std::string unit;
  // The event counted only user mode.
  bool user_only = false;
  bool supported = true;
  // One value for each run, scaled for multiplexing. A value is empty if that run did not count the
  // measure.
  std::vector<std::optional<double>> values;
  // The smallest ratio of running time to enabled time in any run.
  double running_share = 1;
  // Set if any run gave only a lower bound. All values are then empty, because the remaining runs
  // would be a biased sample.
  std::optional<IncompleteCause> incomplete;

  std::string label() const { return name + (user_only ? ":u" : ""); }
  std::vector<double> counted_values() const;
  Status status() const;
};

struct BenchmarkCommand {
  std::string command;
  // The shell that ran the command, if any. The counts include its work.
  std::string shell;
  // Each measure has one entry for each run.
  std::vector<RunValues> measures;
  // The number of runs that exited with an error and were kept because of --ignore-failure.
  std::size_t failures = 0;

  std::size_t runs() const { return measures.empty() ? 0 : measures.front().values.size(); }
};

struct Benchmark {
  std::vector<BenchmarkCommand> commands;
  std::size_t warmups = 0;
  // A description of the processor and the kernel.
  std::string machine;
  bool interrupted = false;
};

// An earlier benchmark that --baseline loaded, and the path of its file.
struct Baseline {
  std::string path;
  Benchmark benchmark;

  // Returns the saved command to compare with the command at `index`. That is the one with the same
  // text, or else the one at the same index if both benchmarks have as many commands, or else the
  // first.
  const BenchmarkCommand& counterpart(const Benchmark& now, std::size_t index) const;
};

// The order of the commands in each round. With N commands, each block of N rounds puts every
// command once in every position. Each block is shuffled again, so that no command always has the
// same predecessor.
class RunOrder {
 public:
  RunOrder(std::size_t commands, std::uint64_t seed);
  const std::vector<std::size_t>& next_round();

 private:
  std::vector<std::size_t> order_;
  std::size_t rounds_ = 0;
  std::mt19937_64 random_;
};

// The gate that --fail-above sets: the chosen measures must not rise by more than `percent`.
struct Threshold {
  double percent = 0;
  // The names or labels of those measures, in any letter case.
  std::vector<std::string> measures;
  // How many times the gate may be evaluated while runs are added. See stopping_rule.h.
  std::size_t looks = 1;

  bool applies_to(const RunValues& measure) const;
};

// Parses "5%" or "5". Throws for a bare fraction such as "0.05", which is ambiguous.
double parse_percentage(std::string_view option, std::string_view text);

// Ordered from best to worst. A measure passes or fails only if its whole confidence interval lies
// on one side of the threshold.
enum class ThresholdResult { kPassed, kUnknown, kFailed };

struct MeasureResult {
  const RunValues* measure = nullptr;
  // Empty if no run counted the measure.
  std::optional<SampleSummary> summary;
  std::optional<RelativeChange> change;
  // Why `change` is empty although the command has a reference.
  std::string incomparable_reason;
  // Set if the threshold applies to this measure.
  std::optional<ThresholdResult> gate;
};

struct CommandResult {
  const BenchmarkCommand* measured = nullptr;
  bool in_baseline = false;
  // The index in BenchmarkResult::all of the command that this one is compared with.
  std::optional<std::size_t> reference;
  std::vector<MeasureResult> measures;
};

// Points into the Benchmark and the Baseline that it was computed from.
struct BenchmarkResult {
  const Benchmark* benchmark = nullptr;
  const Baseline* baseline = nullptr;
  // A reference comes before all commands that are compared with it.
  std::vector<CommandResult> all;
  // The threshold and the worst result against it. Both are set, or neither.
  std::optional<double> fail_above;
  std::optional<ThresholdResult> gate;
  // The confidence level of each gated interval. It is higher than kConfidence, so that the chance
  // that all the intervals hold, in every evaluation of the gate, is at least kConfidence.
  double gate_confidence = kConfidence;
};

// Returns why `measure` cannot be compared with its match in `reference`, or "" if it can. This
// works before the command has run.
std::string why_incomparable(const BenchmarkCommand& measured, const RunValues& measure,
                             const BenchmarkCommand* reference);

// Compares each command with its counterpart in the baseline, or with the first command if there is
// no baseline.
BenchmarkResult evaluate_benchmark(const Benchmark& benchmark,
                                   const std::optional<Baseline>& baseline,
                                   const std::optional<Threshold>& threshold);

}  // namespace perftally
