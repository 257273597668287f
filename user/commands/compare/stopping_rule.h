// Decides how many runs a gate of `compare` gets, when the user has not fixed their number.
#pragma once

#include <array>
#include <functional>

#include "commands/compare/contest.h"

namespace perftally {

// The gate is judged only after these numbers of runs. Each look has an equal part of the chance of
// an error, so stopping at the first that decides cannot raise that.
inline constexpr std::array<std::size_t, 6> kRunsAtLooks{10, 20, 40, 80, 160, 320};

// Whether the measure's interval holds the threshold.
bool is_undecided(const MeasureStanding& line);
// Whether nearly all of its width comes from a baseline, so that more runs would hardly narrow it.
bool is_limited_by_baseline(const Standings& standings, const MeasureStanding& line);

// Has `add_rounds` add to `contest`, which has the runs of the first look, for as long as more runs
// may decide the gate. That returns false if it stopped early, and then is not called again.
// The threshold's `looks` must be the number of kRunsAtLooks.
void run_until_decided(const Contest& contest, const std::optional<Baseline>& baseline,
                       const Threshold& threshold,
                       const std::function<bool(std::size_t rounds)>& add_rounds);

}  // namespace perftally
