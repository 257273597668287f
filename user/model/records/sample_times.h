// Scales the samples of a multiplexed event by the enabled and running times that they carry. It
// runs after SampleAggregator when a perf.data file is replayed.
//
// Samples carry these times only if they were recorded with both :S and --running-time. Other files
// do not say whether their events were multiplexed.
#pragma once

#include <map>
#include <unordered_map>

#include "model/records/sample_aggregator.h"

namespace perftally {

class SampleTimes {
 public:
  // What is known of the counter that took a sample.
  struct Counter {
    // Each thread has its own running totals of the enabled and running times.
    bool is_per_thread = false;
    // Set if the counter follows its thread on one CPU or core type only. The same event's counters
    // for the other CPUs or core types have the same `counter_set`. The kernel reports each of them
    // as enabled while any of them runs.
    std::optional<std::size_t> counter_set;
  };

  explicit SampleTimes(Ledger& ledger) : ledger_(ledger) {}

  // Adds times to the cells that the sample added counts to. Throws Malformed on overflow.
  void add(const SampleRecord& sample, const Counter& counter,
           const SampleAggregator::Outcome& outcome);
  void forget(ThreadSerial thread) { threads_.erase(thread); }

  // The times and estimate of a column. Its count and samples are 0.
  Tally total(std::size_t column) const {
    return column < totals_.size() ? totals_[column] : Tally{};
  }

 private:
  struct Times {
    std::uint64_t enabled_ns = 0;
    std::uint64_t running_ns = 0;
  };
  struct CounterSet {
    EventId last_sampler{};
    // Summed over the stretches between consecutive samples of one counter.
    double enabled_ns = 0;
    double running_ns = 0;
  };
  struct ThreadState {
    std::map<EventId, Times> last;
    std::map<std::size_t, CounterSet> counter_sets;
    // By column: the fraction that was rounded off the estimates so far.
    std::map<std::size_t, double> remainders;
  };

  static std::uint64_t enabled_here(const Times& delta, EventId sampler, CounterSet& set);

  Ledger& ledger_;
  std::unordered_map<ThreadSerial, ThreadState> threads_;
  std::unordered_map<EventId, Times> last_by_id_;
  std::vector<Tally> totals_;
};

}  // namespace perftally
