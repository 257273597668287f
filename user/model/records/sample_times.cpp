#include "model/records/sample_times.h"

#include <cmath>
#include <utility>

#include "base/bytes.h"

namespace perftally {
namespace {

std::uint64_t to_count(double value) {
  if (value >= 0x1p64) throw Malformed("it takes a total beyond 64 bits");
  return static_cast<std::uint64_t>(value);
}

}  // namespace

// If the previous sample came from another counter of the set, the enabled time includes the
// thread's stay on that CPU, which is not multiplexing. Such a stretch is assumed to have the same
// ratio of enabled to running time as the thread's other stretches.
std::uint64_t SampleTimes::enabled_here(const Times& delta, EventId sampler, CounterSet& set) {
  if (std::exchange(set.last_sampler, sampler) == sampler) {
    set.enabled_ns += static_cast<double>(delta.enabled_ns);
    set.running_ns += static_cast<double>(delta.running_ns);
    return delta.enabled_ns;
  }
  if (set.enabled_ns <= set.running_ns) return delta.running_ns;
  return to_count(static_cast<double>(delta.running_ns) * set.enabled_ns / set.running_ns);
}

void SampleTimes::add(const SampleRecord& sample, const Counter& counter,
                      const SampleAggregator::Outcome& outcome) {
  ThreadState& thread = threads_[outcome.thread->serial];
  Times& last = counter.is_per_thread ? thread.last[sample.id] : last_by_id_[sample.id];
  // A sample whose times have not moved stays unscaled.
  Times delta;
  if (sample.running_ns > last.running_ns && sample.enabled_ns >= last.enabled_ns) {
    delta = {sample.enabled_ns - last.enabled_ns, sample.running_ns - last.running_ns};
    last = {sample.enabled_ns, sample.running_ns};
  }
  if (counter.counter_set && delta.running_ns > 0)
    delta.enabled_ns = enabled_here(delta, sample.id, thread.counter_sets[*counter.counter_set]);
  delta.enabled_ns = std::max(delta.enabled_ns, delta.running_ns);

  for (const SampleAggregator::Delta& increment : outcome.deltas) {
    Tally times{.enabled_ns = delta.enabled_ns,
                .running_ns = delta.running_ns,
                .estimate = increment.period,
                .estimate_ns = delta.enabled_ns};
    if (times.multiplexed()) {
      const double factor =
          static_cast<double>(delta.enabled_ns) / static_cast<double>(delta.running_ns);
      double& remainder = thread.remainders[increment.event];
      const double estimate = static_cast<double>(increment.period) * factor + remainder;
      times.estimate = to_count(estimate);
      remainder = estimate - std::floor(estimate);
    }
    if (increment.event >= totals_.size()) totals_.resize(increment.event + 1);
    if (!totals_[increment.event].can_add(times))
      throw Malformed("it takes a total beyond 64 bits");
    totals_[increment.event] += times;
    ledger_.add_cell(*outcome.thread, sample.cpu, increment.event, times);
  }
}

}  // namespace perftally
