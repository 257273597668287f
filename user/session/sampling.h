// Fits a plan's sampling to what the kernel and the PMU will do: rate, precision and weights.
#pragma once

#include "base/messages.h"
#include "session/trial.h"

namespace perftally {

inline constexpr std::uint64_t kShortestClockPeriodNs = 10'000;

void vet_sampling(Plan& plan, Trial& trial, const Messages& messages);

// Whether the event may well fire faster than the kernel allows, which is `most` times a second.
bool invites_throttling(const Event& event, std::uint64_t most);

}  // namespace perftally
