#include "commands/check/live/tolerances.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/strings.h"

namespace perftally {
namespace {

using EventKind = EventReading::Kind;

constexpr std::uint64_t kUnlimited = UINT64_MAX;
// BPF reads clocks and hardware events from a per-CPU counter at the sched_switch tracepoint, while
// the kernel switches a thread's own counter a little later. So each thread may differ by a share
// of its count and by kExitNs. All threads together get kSwitchNs for each switch, the steal time
// and kJitterNs.
constexpr std::uint64_t kSwitchNs = 20'000;
constexpr std::uint64_t kExitNs = 200'000;
constexpr std::uint64_t kTolerancePercent = 2;
// On some kernels the exit tracepoint fires after the thread's events are freed, so BPF also counts
// the time that freeing each event takes.
constexpr std::uint64_t kFreeingNs = 40'000;
// This covers an interrupt between the two readings, and the coarse unit of steal time.
constexpr std::uint64_t kJitterNs = 20 * kNsPerMs;
// An exiting thread may be preempted, or wait for a lock, between BPF's exit program and the
// kernel's last read of its counter.
constexpr std::uint64_t kExitOccurrences = 3;

// The most that one CPU can count in that time.
std::uint64_t max_count_in(EventKind kind, std::uint64_t ns) {
  constexpr std::uint64_t kMinOccurrenceNs = 200;
  constexpr std::uint64_t kMaxCountsPerNs = 16;
  if (kind == EventKind::kClock) return ns;
  return kind == EventKind::kHardware ? ns * kMaxCountsPerNs : ns / kMinOccurrenceNs;
}

}  // namespace

Tolerances::Tolerances(const CheckInputs& inputs, const EventResult& event)
    : inputs_(inputs),
      event_(event),
      kernel_(inputs.kernel.events[*event.info.column]),
      is_clock_or_hardware_(kernel_.kind == EventKind::kClock ||
                            kernel_.kind == EventKind::kHardware) {
  const KernelCounts& run = inputs.kernel;
  // Without a per-CPU counter, BPF cannot read the count of a thread that did not fit in its maps.
  const Losses& losses = inputs.bpf.losses;
  const bool has_unread_threads =
      losses.reads > 0 || (losses.threads > 0 && !kernel_.has_percpu_counter);
  shared_[kUnattributed] = has_unread_threads ? kUnlimited : event.unattributed;
  shared_[kEdges] = max_count_in(kernel_.kind, run.start_stop_ns * run.cpus);
  if (inputs.decoded.losses.throttles > 0 && !kernel_.has_exit_counter)
    shared_[kThrottling] = kUnlimited;
  if (kernel_.multiplexed || event.total.multiplexed()) shared_[kMultiplexing] = kUnlimited;
  if (is_clock_or_hardware_)
    timing_allowance_ = shared_[kTwoCounters] =
        counts_in(run.switches * kSwitchNs + run.stolen_ns + kJitterNs);
}

// Converts a time to counts. A hardware event gets twice its mean rate, because the kernel's code
// may count faster than the target's.
std::uint64_t Tolerances::counts_in(std::uint64_t ns) const {
  if (kernel_.kind == EventKind::kClock) return ns;
  const double rate = static_cast<double>(event_.total.count) /
                      static_cast<double>(std::max<std::uint64_t>(event_.total.running_ns, 1));
  return static_cast<std::uint64_t>(std::min(2 * rate, 1e3) * static_cast<double>(ns));
}

std::uint64_t Tolerances::exit_allowance(const CountPair& pair) const {
  const bool late = inputs_.kernel.exit_tracepoint_is_late;
  // Waking a thread that joins this one writes to user memory, which may fault.
  if (kernel_.kind == EventKind::kFault) return late ? pair.exits : 0;
  const std::uint64_t usual =
      is_clock_or_hardware_ ? counts_in(late ? pair.exits * inputs_.kernel.opens * kFreeingNs : 0)
                            : pair.exits * kExitOccurrences;
  if (!late || !pair.since_exit_ns || pair.bpf < pair.kernel) return usual;
  // BPF then also counts the freeing of the process's memory, which may fill the rest of the run.
  return usual + max_count_in(kernel_.kind, *pair.since_exit_ns);
}

std::uint64_t Tolerances::apply(const CountPair& pair) {
  std::uint64_t rest = distance(pair.bpf, pair.kernel);
  const bool above = pair.bpf > pair.kernel;
  const auto explain = [&](Cause cause, std::uint64_t allowance) {
    const std::uint64_t taken = std::min(rest, allowance);
    rest -= taken;
    explained_[cause] += taken;
    return taken;
  };
  const auto share = [&](Cause cause) { shared_[cause] -= explain(cause, shared_[cause]); };

  share(kMultiplexing);
  if (above && pair.outlived_events) explain(kSetuid, kUnlimited);
  if (is_clock_or_hardware_)
    explain(kTwoCounters, pair.kernel / 100 * kTolerancePercent + counts_in(pair.exits * kExitNs));
  explain(kExit, exit_allowance(pair));
  if (above) share(kThrottling);
  if (above && pair.at_edge) share(kEdges);
  share(kTwoCounters);
  if (!above) share(kUnattributed);
  return rest;
}

void Tolerances::report(CheckResult& result) const {
  constexpr std::array<std::pair<const char*, const char*>, kCauses> kTexts{{
      {"multiplexing",
       "BPF's counter and the threads' own had the PMU at different times; with fewer hardware "
       "events they can be compared"},
      {"unattributed", "BPF could not read or attribute these counts, and says so in its results"},
      {"exit", "BPF and the kernel end an exiting thread's count at different moments"},
      {"two-counters",
       "a context switch reaches BPF's per-CPU counter and the thread's counter at different "
       "times"},
      {"edges", "BPF's counters start before the threads' own, and stop after them"},
      {"throttling", "a throttled event stops counting, and the one that BPF reads does not"},
      {"setuid", "the kernel removes a task's own events when it runs a setuid program"},
  }};
  for (std::size_t cause = 0; cause < kCauses; ++cause) {
    if (explained_[cause] == 0) continue;
    result.findings.push_back(
        {.kind = kTexts[cause].first,
         .event = event_.info.name,
         .message = fmt::format("threads differ by {} in all, as {}",
                                with_unit(event_, explained_[cause]), kTexts[cause].second),
         .amount = explained_[cause],
         .explained = true});
  }
  if (timing_allowance_ > kernel_.read / 4)
    result.notes.push_back(fmt::format(
        "the run is too short, or switches too often, to check BPF's {} closely: two counters of "
        "it could differ by {}",
        event_.info.name, with_unit(event_, timing_allowance_)));
}

std::string with_unit(const EventResult& event, std::uint64_t count) {
  return grouped(count) + (event.info.unit == "ns" ? " ns" : "");
}

Finding wrong_periods(const std::string& event, std::uint64_t decoded,
                      std::uint64_t sum_of_last_values) {
  return {.kind = "periods",
          .event = event,
          .message = fmt::format("the decoded periods add up to {}, but the values in the samples "
                                 "reach {}; the deltas were taken between different counters",
                                 grouped(decoded), grouped(sum_of_last_values)),
          .amount = distance(decoded, sum_of_last_values)};
}

}  // namespace perftally
