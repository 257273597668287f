#include "commands/compare/stopping_rule.h"

namespace perftally {
namespace {

bool needs_more_runs(const Standings& standings) {
  if (standings.ruling != Ruling::kUnknown) return false;
  for (const Standing& standing : standings.all)
    for (const MeasureStanding& line : standing.measures)
      if (is_undecided(line) && !is_limited_by_baseline(standings, line)) return true;
  return false;
}

}  // namespace

bool is_undecided(const MeasureStanding& line) {
  return line.ruling == Ruling::kUnknown && line.change;
}

bool is_limited_by_baseline(const Standings& standings, const MeasureStanding& line) {
  // Above this share, no number of runs would narrow the interval by more than 5%.
  constexpr double kMinShare = 0.9;
  return standings.baseline != nullptr && line.change && line.change->share_of_before >= kMinShare;
}

void run_until_decided(const Contest& contest, const std::optional<Baseline>& baseline,
                       const Threshold& threshold,
                       const std::function<bool(std::size_t rounds)>& add_rounds) {
  for (std::size_t look = 1; look < kRunsAtLooks.size(); ++look)
    if (!needs_more_runs(judge_contest(contest, baseline, threshold)) ||
        !add_rounds(kRunsAtLooks[look] - kRunsAtLooks[look - 1]))
      return;
}

}  // namespace perftally
