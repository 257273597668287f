// Adjusts a plan's sampling rate, precision and weights to what the kernel and the PMU accept. It
// is the last step of validate_plan().
#pragma once

#include "base/messages.h"
#include "session/trial.h"

namespace perftally {

inline constexpr std::uint64_t kShortestClockPeriodNs = 10'000;

void vet_sampling(Plan& plan, Trial& trial, const Messages& messages);

// Returns whether the event is likely to exceed the kernel's limit of `max_rate` samples a second.
bool invites_throttling(const Event& event, std::uint64_t most);

}  // namespace perftally
