// Turns the counter readings of `perf stat record` into rows.
#pragma once

#include <map>
#include <tuple>

#include "model/ledger.h"
#include "model/records.h"

namespace perftally {

class StatAccount {
 public:
  explicit StatAccount(Ledger& ledger) : ledger_(ledger) {}

  // Adds what the counter has gained since its last reading, scaled by its own times.
  void consume(std::size_t column, const Thread& thread, const StatRecord& stat);

  // By column. It may end before the last.
  const std::vector<Tally>& totals() const { return totals_; }
  // Readings that were below the one before. They add nothing.
  std::uint64_t falls() const { return falls_; }

 private:
  Ledger& ledger_;
  std::map<std::tuple<EventId, Cpu, Tid>, Tally> last_;
  std::vector<Tally> totals_;
  std::uint64_t falls_ = 0;
};

}  // namespace perftally
