// Parses the value of an option that takes a time, such as 200ms, 1.5s or 1m30s.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace perftally {

// What a number without a unit means.
enum class DefaultUnit { kMilliseconds, kSeconds };

inline constexpr std::uint64_t kMaxDurationNs = 365ULL * 24 * 3600 * kNsPerSecond;

// Returns nanoseconds, or throws an error that names `option` if the text is invalid or out of
// range. A number without a unit must be an integer: a user who types 1.5 means seconds, even where
// the default unit is milliseconds.
std::uint64_t parse_duration(std::string_view option, std::string_view text,
                             DefaultUnit default_unit, std::uint64_t min_ns,
                             std::uint64_t max_ns = kMaxDurationNs);

// Uses the largest unit that gives an integer, as in "90s".
std::string format_duration(std::uint64_t ns);

}  // namespace perftally
