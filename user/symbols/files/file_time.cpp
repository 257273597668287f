#include "symbols/files/file_time.h"

#include "base/clock.h"
#include "base/wide.h"
#include "host/tasks.h"

namespace perftally {
namespace {

// Returns how much later than its timestamp a change to a file may have happened.
std::int64_t lag_of(std::int64_t file_time_ns) {
  // File timestamps come from a clock that advances in ticks. It lags by up to two ticks, and by
  // five more while the timekeeping CPU stalls. This covers all seven at 250 Hz, and two at 100 Hz.
  constexpr auto kLagNs = static_cast<std::int64_t>(30 * kNsPerMs);
  constexpr auto kSecondNs = static_cast<std::int64_t>(kNsPerSecond);
  // Some file systems then round to one or two seconds.
  return kLagNs + (file_time_ns % kSecondNs == 0 ? 2 * kSecondNs : 0);
}

}  // namespace

std::uint64_t kernel_now_ns() {
  static const RecordClock clock;
  return clock.now_ns();
}

std::int64_t wall_time_of(std::uint64_t time_ns) {
  // In this order, a delay between the two clock reads cannot make a file seem newer than its
  // mapping.
  const auto age = static_cast<std::int64_t>(kernel_now_ns() - time_ns);
  return static_cast<std::int64_t>(clock_ns(CLOCK_REALTIME)) - age;
}

bool is_certainly_before(std::int64_t file_time_ns, std::uint64_t time_ns) {
  return file_time_ns < wall_time_of(time_ns) - lag_of(file_time_ns);
}

std::uint64_t latest_time_of(std::int64_t file_time_ns) {
  const std::int64_t bound_ns = wall_time_of(kernel_now_ns()) - lag_of(file_time_ns);
  const std::uint64_t now = kernel_now_ns();
  if (file_time_ns >= bound_ns) return now;
  return saturating_sub(
      now, static_cast<std::uint64_t>(bound_ns) - static_cast<std::uint64_t>(file_time_ns));
}

}  // namespace perftally
