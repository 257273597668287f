// Adjusts a plan's sampling rate, precision and weights to what the kernel and the PMU accept. It
// is the last step of validate_plan().
#pragma once

#include "base/messages.h"
#include "session/event_probe.h"

namespace perftally {

inline constexpr std::uint64_t kMinClockPeriodNs = 10'000;

void validate_sampling(Plan& plan, EventProbe& probe, const Messages& messages);

// Returns whether the event is likely to exceed the kernel's limit of `max_rate` samples a second.
bool may_be_throttled(const Event& event, std::uint64_t max_rate);

}  // namespace perftally
