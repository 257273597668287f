// The mean and the spread of several runs with the same events and keys.
#pragma once

#include <map>
#include <tuple>

#include "model/report.h"

namespace perftally {

// Of one scaled value. A run without the row has 0, and one that knows nothing of it is left out.
struct Scatter {
  double mean = 0;
  double deviation = 0;
  // The standard deviation of the mean.
  double error = 0;
};

struct Spread {
  std::vector<std::uint64_t> durations_ns;
  Scatter duration_ns;
  // By column; and by row, then column.
  std::vector<Scatter> totals;
  std::vector<Scatter> cells;
};

class Repeats {
 public:
  void add(const Report& run);
  std::size_t runs() const { return durations_ns_.size(); }

  // These need a run. Counts are rounded so that they still add up, and losses are sums.
  Report mean() const;
  // Its cells are those of mean().
  Spread spread() const;

 private:
  struct Sums {
    Tally tally;
    long double scaled = 0;
    long double squares = 0;
    std::size_t unknown = 0;
    long double estimate = 0;

    void add(const EventResult& event, const Tally& cell);
    void add(long double value);
    Tally mean(std::size_t runs) const;
    Scatter scatter(std::size_t runs) const;
  };
  using RowKey = std::tuple<Pid, Tid, std::string, CgroupPath, Place>;

  // The first run, without its rows.
  Report shape_;
  std::vector<std::uint64_t> durations_ns_;
  Sums duration_;
  std::vector<Sums> totals_;
  std::vector<std::uint64_t> unattributed_;
  std::map<RowKey, std::vector<Sums>> rows_;
};

}  // namespace perftally
