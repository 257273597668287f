// How often a gate of `compare` errs, in simulated runs whose true means are known.
#include "commands/compare/stopping_rule.h"

#include <gtest/gtest.h>

namespace perftally::test {
namespace {

constexpr double kGatePercent = 5;

struct SimulatedGate {
  // The true rise of every event of every gated command.
  double percent = kGatePercent;
  std::size_t gated_commands = 1;
  std::size_t events = 1;
  // 0 for no baseline.
  std::size_t baseline_runs = 0;
  // The standard deviation of a run's logarithm, so slow runs stray further than fast ones.
  double noise = 0.2;
  std::size_t looks = kRunsAtLooks.size();
  int trials = 400;
};

struct GateShares {
  double passed = 0;
  double failed = 0;
  std::size_t max_runs = 0;
};

BenchmarkCommand simulated_command(const std::string& name, std::size_t events) {
  BenchmarkCommand measured{.command = name};
  for (std::size_t event = 0; event < events; ++event) measured.measures.push_back({"event"});
  return measured;
}

GateShares simulate(const SimulatedGate& gate) {
  std::mt19937_64 random(20261230);
  std::lognormal_distribution<double> noise(0, gate.noise);
  const auto add_runs = [&](BenchmarkCommand& measured, std::size_t runs) {
    const double mean = measured.command == "old" ? 100 : 100 + gate.percent;
    for (RunValues& measure : measured.measures)
      for (std::size_t run = 0; run < runs; ++run)
        measure.values.emplace_back(mean * noise(random));
  };

  GateShares shares;
  const Threshold threshold{kGatePercent, {"event"}, gate.looks};
  for (int trial = 0; trial < gate.trials; ++trial) {
    Benchmark benchmark{.commands = {simulated_command("old", gate.events)}};
    std::optional<Baseline> baseline;
    if (gate.baseline_runs > 0) {
      add_runs(benchmark.commands.front(), gate.baseline_runs);
      baseline = Baseline{.benchmark = std::exchange(benchmark, {})};
    }
    benchmark.commands.insert(benchmark.commands.end(), gate.gated_commands,
                              simulated_command("new", gate.events));
    // The first round towards a look draws all of its runs.
    const auto add_rounds = [&](std::size_t planned_runs) {
      for (BenchmarkCommand& measured : benchmark.commands)
        add_runs(measured, planned_runs - measured.runs());
      return true;
    };
    add_rounds(kRunsAtLooks.front());
    run_until_decided(benchmark, baseline, threshold, add_rounds);

    const std::optional<ThresholdResult> outcome =
        evaluate_benchmark(benchmark, baseline, threshold).gate;
    shares.passed += outcome == ThresholdResult::kPassed ? 1.0 / gate.trials : 0;
    shares.failed += outcome == ThresholdResult::kFailed ? 1.0 / gate.trials : 0;
    shares.max_runs = std::max(shares.max_runs, benchmark.commands.back().runs());
  }
  return shares;
}

// A rise of exactly the threshold is the hardest case: a little more must not pass, and a little
// less must not fail. So any decision on it counts as an error.
double error_rate(const SimulatedGate& gate) {
  const GateShares shares = simulate(gate);
  return shares.passed + shares.failed;
}

TEST(StoppingRule, AddedRunsKeepTheConfidence) {
  EXPECT_LE(error_rate({}), 1 - kConfidence);
  // With uncorrected 95% intervals the rate is far higher, which shows that the simulation can
  // fail.
  EXPECT_GT(error_rate({.looks = 1}), 3 * (1 - kConfidence));
}

TEST(StoppingRule, SeveralCommandsAndEventsKeepTheConfidence) {
  EXPECT_LE(error_rate({.gated_commands = 3, .events = 2, .trials = 200}), 1 - kConfidence);
}

TEST(StoppingRule, ABaselineKeepsTheConfidence) {
  EXPECT_LE(error_rate({.baseline_runs = 10}), 1 - kConfidence);
  EXPECT_LE(error_rate({.events = 2, .baseline_runs = 100, .trials = 200}), 1 - kConfidence);
}

TEST(StoppingRule, ARiseThatTenNoisyRunsCannotShowFails) {
  const GateShares shares = simulate({.percent = 14, .trials = 100});
  EXPECT_EQ(shares.passed, 0);
  EXPECT_GT(shares.failed, 0.95);
}

TEST(StoppingRule, EqualCommandsPassAndQuietOnesNeedNoMoreRuns) {
  EXPECT_GT(simulate({.percent = 0, .noise = 0.1, .trials = 100}).passed, 0.95);
  const GateShares quiet = simulate({.percent = 0, .noise = 0.01, .trials = 100});
  EXPECT_GT(quiet.passed, 0.999);
  EXPECT_EQ(quiet.max_runs, 10U);
}

TEST(StoppingRule, TheRunsEndWithTheBudget) {
  EXPECT_EQ(simulate({.trials = 5}).max_runs, 320U);

  Benchmark benchmark{.commands = {simulated_command("old", 1), simulated_command("new", 1)}};
  benchmark.commands[0].measures[0].values = {100, 100};
  benchmark.commands[1].measures[0].values = {90, 120};
  int calls = 0;
  run_until_decided(benchmark, {}, {kGatePercent, {"event"}, kRunsAtLooks.size()},
                    [&](std::size_t) { return ++calls < 2; });
  EXPECT_EQ(calls, 2);

  // Rounds of 40 s start at 0 to 560 s, so the deadline falls between two looks.
  std::uint64_t time_ns = 5000 * kNsPerSecond;
  calls = 0;
  const auto run_round = [&](std::size_t) {
    time_ns += 40 * kNsPerSecond;
    return ++calls > 0;
  };
  run_until_decided(benchmark, {}, {kGatePercent, {"event"}, kRunsAtLooks.size()}, run_round,
                    [&] { return time_ns; });
  EXPECT_EQ(calls, 15);
}

}  // namespace
}  // namespace perftally::test
