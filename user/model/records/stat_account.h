// Turns the counter readings of `perf stat record` into rows.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "model/ledger.h"
#include "model/records/records.h"

namespace perftally {

class StatAccount {
 public:
  explicit StatAccount(Ledger& ledger) : ledger_(ledger) {}

  // What a reading is of.
  struct Counter {
    // Its event's index in the file, and where that is added up.
    std::size_t event = 0;
    std::size_t column = 0;
    // The same for the events that count one thing, each on another PMU.
    std::size_t first_alike = 0;
    // The same for all the CPUs that read one counter of the event.
    Cpu owner = kAnyCpu;
  };

  void note(const Counter& counter, const Thread& thread, const StatRecord& stat);
  // Adds what each counter has gained in the round, scaled by its own times. Readings that no round
  // closes count for nothing, as in perf. Throws Malformed if a sum would not fit.
  void end_round();

  // By column. It may end before the last.
  const std::vector<Tally>& totals() const { return totals_; }
  bool has_readings(std::size_t column) const { return read_columns_.contains(column); }
  // Readings that were below the one before. They add nothing.
  std::uint64_t falls() const { return falls_; }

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
  std::uint64_t falls_ = 0;
};

}  // namespace perftally
