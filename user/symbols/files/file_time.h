// Compares file timestamps, which are coarse and on the wall clock, with the times of the kernel's
// records. That decides whether a file was changed before or after a process mapped it.
#pragma once

#include <cstdint>

namespace perftally {

// The kernel's CLOCK_MONOTONIC, which differs from ours in a time namespace.
std::uint64_t kernel_now_ns();
// Converts a time on the kernel's CLOCK_MONOTONIC to wall-clock time.
std::int64_t wall_time_of(std::uint64_t time_ns);
// Returns whether a change with that file timestamp must have happened before the monotonic
// `time_ns`.
bool is_certainly_before(std::int64_t file_time_ns, std::uint64_t time_ns);
// Returns the latest monotonic time at which such a change can have happened. It is never after
// now.
std::uint64_t latest_time_of(std::int64_t file_time_ns);

}  // namespace perftally
