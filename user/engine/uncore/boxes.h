// The open counters of a plan's uncore events, and their sums by read().
#pragma once

#include <functional>
#include <vector>

#include "model/topology.h"
#include "perf/group.h"
#include "perftally/uncore.h"

namespace perftally {

// What uncore events gained between two looks.
struct UncoreGains {
  struct Row {
    std::size_t event;
    Place place;
    Tally tally;
  };
  std::vector<Row> rows;
  // By event. They do not come from the rows.
  std::vector<Tally> totals;
  std::uint64_t failed_reads = 0;
};

class Boxes {
 public:
  // One event of one box, through one CPU. The views of a .per-pkg counter are neighbours.
  struct Counter {
    std::size_t event = 0;
    Place place;
    bool is_level = false;
    bool is_shared = false;
    bool ends_sharers = true;
    std::size_t group = 0;
    std::size_t member = 0;
    // The reading up to which its counts have been handed on.
    Tally taken;
  };

  static std::size_t descriptors(const Plan& plan);

  Boxes(const Plan& plan, const Topology& topology);

  std::size_t events() const { return events_; }
  std::span<Counter> counters() { return counters_; }
  int fd_of(const Counter& counter) const;
  CpuList cpus() const;

  // Each counter's reading, in the order of counters(). It hands nothing on.
  std::vector<Tally> peek();

  void enable() const;
  // Works after a counter's CPU has gone, too. A level belongs only in a snapshot.
  UncoreGains read(bool with_levels);

 private:
  Tally advance(Counter& counter);

  std::size_t events_;
  std::vector<OpenGroup> groups_;
  std::vector<Counter> counters_;
};

// The gain with its own scaling. A level has none.
Tally box_gain(Tally gain, bool is_level);

}  // namespace perftally
