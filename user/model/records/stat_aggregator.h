// Aggregates the counter readings in a file of `perf stat record` into the rows of a ledger.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "model/ledger.h"
#include "model/records/records.h"

namespace perftally {

class StatAggregator {
 public:
  explicit StatAggregator(Ledger& ledger) : ledger_(ledger) {}

  // The counter that a reading comes from.
  struct Counter {
    // The event's index in the file, and the column that it is added to.
    std::size_t event = 0;
    std::size_t column = 0;
    // Equal for events that count the same thing on different PMUs, such as the core types.
    std::size_t first_equivalent = 0;
    // Equal for all the CPUs that read one counter of the event.
    Cpu owner = kAnyCpu;
  };

  void add_reading(const Counter& counter, const Thread& thread, const StatRecord& stat);
  // A round is the readings of one interval (PERF_RECORD_STAT_ROUND). This adds each counter's
  // delta in the round to the ledger, scaled by that counter's own times. Readings after the last
  // round are ignored, as in perf. Throws Malformed on overflow.
  void end_round();

  // The totals by column. Trailing columns without readings are missing.
  const std::vector<Tally>& totals() const { return totals_; }
  bool has_readings(std::size_t column) const { return read_columns_.contains(column); }
  // How many readings were below the previous one. They add nothing.
  std::uint64_t decreases() const { return decreases_; }

 private:
  struct Reading {
    Counter counter;
    Thread thread;
    Cpu cpu;
    Tally tally;
  };
  using Key = std::tuple<Cpu, Tid, EventId>;

  std::vector<Reading> take_deltas();
  static void keep_one_per_counter(std::vector<Reading>& deltas);
  static void split_enabled_time(std::vector<Reading>& deltas);

  Ledger& ledger_;
  std::map<Key, Reading> round_;
  std::map<Key, Tally> last_;
  std::set<std::size_t> read_columns_;
  std::vector<Tally> totals_;
  std::uint64_t decreases_ = 0;
};

}  // namespace perftally
