// The clock of every timestamp: CLOCK_MONOTONIC, in nanoseconds.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <ctime>

namespace perftally {

inline constexpr std::uint64_t kNsPerMs = 1'000'000;
inline constexpr std::uint64_t kNsPerSecond = 1'000'000'000;

inline std::uint64_t to_ns(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * kNsPerSecond +
         static_cast<std::uint64_t>(time.tv_nsec);
}

inline std::uint64_t clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return to_ns(time);
}

inline std::uint64_t now_ns() {
  return clock_ns(CLOCK_MONOTONIC);
}

// Wall-clock time, for labelling when a run began. Never use it for durations.
inline std::uint64_t unix_time_ns() {
  return clock_ns(CLOCK_REALTIME);
}

// The unit of the times in /proc.
inline std::uint64_t clock_tick_ns() {
  return kNsPerSecond / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK));
}

}  // namespace perftally
