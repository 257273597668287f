// What `compare` measured of each command, and what follows from it.
#pragma once

#include <random>

#include "commands/compare/statistics.h"
#include "model/report.h"

namespace perftally {

inline constexpr std::string_view kWallTime = "wall-time";
inline constexpr std::string_view kPeakMemory = "peak-memory";
inline constexpr std::size_t kMostRuns = 100'000;

// One quantity of one command.
struct Measure {
  std::string name;
  std::string unit;
  // See EventInfo.
  bool user_only = false;
  bool supported = true;
  // For each run, scaled. Empty where it was not counted.
  std::vector<std::optional<double>> values;
  // The least part of a run for which it had a counter.
  double running_share = 1;
  // Set if a run gave only a lower bound. Then none has a value, as the others would be biased.
  std::optional<Incomplete> incomplete;

  std::string label() const { return name + (user_only ? ":u" : ""); }
  std::vector<double> known() const;
  Status status() const;
};

struct Contender {
  std::string command;
  // The shell that ran it and is in its counts, if any.
  std::string shell;
  // Each has a value for each run.
  std::vector<Measure> measures;
  // Runs that were measured in spite of their exit status.
  std::size_t failures = 0;

  std::size_t runs() const { return measures.empty() ? 0 : measures.front().values.size(); }
};

struct Contest {
  std::vector<Contender> contenders;
  std::size_t warmups = 0;
  // For people: the processor and the kernel.
  std::string machine;
  bool interrupted = false;
};

// An earlier contest, and the name of its file.
struct Baseline {
  std::string path;
  Contest contest;

  // What stands for the command at `index`: the same command, or else that at its place if both
  // contests have as many, or else the first.
  const Contender& counterpart(const Contest& now, std::size_t index) const;
};

// The order of the commands in each round. Each stretch of as many rounds as there are commands has
// every command once in every place, and is drawn afresh, so that none always follows another.
class Rota {
 public:
  Rota(std::size_t commands, std::uint64_t seed);
  const std::vector<std::size_t>& next_round();

 private:
  std::vector<std::size_t> order_;
  std::size_t rounds_ = 0;
  std::mt19937_64 random_;
};

// What is measured must not rise by more than `percent`.
struct Threshold {
  double percent = 0;
  // Those that it holds for, by name or label, in any letter case.
  std::vector<std::string> measures;
  // How many times the runs may be judged, as more are added.
  std::size_t looks = 1;

  bool covers(const Measure& measure) const;
};

// "5%", or "5".
double parse_percentage(std::string_view option, std::string_view text);

// In rising order of weight. A measure passes or fails only if its whole interval is on that side
// of the threshold.
enum class Ruling { kPassed, kUnknown, kFailed };

struct MeasureStanding {
  const Measure* measure = nullptr;
  // Empty if it was never counted.
  std::optional<SampleSummary> summary;
  std::optional<RelativeChange> change;
  // Why there is no change, though the command has a reference.
  std::string obstacle;
  // Set if the threshold holds for it.
  std::optional<Ruling> ruling;
};

struct Standing {
  const Contender* contender = nullptr;
  bool in_baseline = false;
  // The index of the standing that it is held against.
  std::optional<std::size_t> reference;
  std::vector<MeasureStanding> measures;
};

// It points into what it was made from.
struct Standings {
  const Contest* contest = nullptr;
  const Baseline* baseline = nullptr;
  // A reference comes before all that are held against it.
  std::vector<Standing> all;
  // These two are set together.
  std::optional<double> fail_above;
  std::optional<Ruling> ruling;
  // That of each gated interval. It is so high that all of them, at every look, have kConfidence.
  double gate_confidence = kConfidence;
};

// Why `measure` could never be held against `reference`, or "". It need have no values yet.
std::string obstacle_to(const Contender& contender, const Measure& measure,
                        const Contender* reference);

// Holds each command against its counterpart in the baseline, or without one against the first.
Standings judge_contest(const Contest& contest, const std::optional<Baseline>& baseline,
                        const std::optional<Threshold>& threshold);

}  // namespace perftally
