// Parses the value of an option that takes a time, such as 200ms, 1.5s or 1m30s.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace perftally {

// What a number without a unit means.
enum class BareUnit { kMilliseconds, kSeconds };

inline constexpr std::uint64_t kMaxDurationNs = 365ULL * 24 * 3600 * kNsPerSecond;

// In nanoseconds, within the limits, for the option of this name. A number without a unit must be
// whole, since whoever types 1.5 for milliseconds has seconds in mind.
std::uint64_t parse_duration(std::string_view option, std::string_view text, BareUnit bare,
                             std::uint64_t min_ns, std::uint64_t max_ns = kMaxDurationNs);

// In the largest unit that leaves a whole number, as in "90s".
std::string format_duration(std::uint64_t ns);

}  // namespace perftally
