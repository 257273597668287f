// Scales the samples of a multiplexed event by the enabled and running times that they carry.
#pragma once

#include <map>
#include <unordered_map>

#include "model/records/sample_account.h"

namespace perftally {

class SampleTimes {
 public:
  // What is known of the counter that took a sample.
  struct Counter {
    // Its times are running totals of each thread, and not one for all.
    bool is_per_thread = false;
    // Set if it counts its thread on one CPU or core type only. The number is shared by the
    // counters that take over elsewhere. The kernel calls it enabled while they run, too.
    std::optional<std::size_t> counter_set;
  };

  explicit SampleTimes(Ledger& ledger) : ledger_(ledger) {}

  // Adds times to the cells that the sample has added counts to. Throws Malformed if a sum would
  // not fit.
  void add(const SampleRecord& sample, const Counter& counter,
           const SampleAccount::Outcome& outcome);
  void forget(ThreadSerial thread) { threads_.erase(thread); }

  // It has no count and no samples.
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
    // Between those samples that followed each other on one counter.
    double enabled_ns = 0;
    double running_ns = 0;
  };
  struct ThreadState {
    std::map<EventId, Times> last;
    std::map<std::size_t, CounterSet> counter_sets;
    // By column: what rounding has taken from the estimates so far.
    std::map<std::size_t, double> remainders;
  };

  static std::uint64_t enabled_here(const Times& delta, EventId sampler, CounterSet& set);

  Ledger& ledger_;
  std::unordered_map<ThreadSerial, ThreadState> threads_;
  std::unordered_map<EventId, Times> last_by_id_;
  std::vector<Tally> totals_;
};

}  // namespace perftally
