// Opens a plan's uncore events on the CPUs in their PMUs' cpumasks, and reads their deltas with
// read(). DieSums can have BPF read the same counters instead.
#pragma once

#include <vector>

#include "model/topology.h"
#include "perf/group.h"
#include "perftally/uncore.h"

namespace perftally {

// What the uncore events counted between two reads.
struct UncoreDeltas {
  struct Row {
    std::size_t event;
    CpuLocation cpu_location;
    Tally tally;
  };
  std::vector<Row> rows;
  // The totals by event, which are counted apart from the rows.
  std::vector<Tally> totals;
  std::uint64_t failed_reads = 0;
};

class UncoreCounters {
 public:
  // One event of one uncore PMU instance, as one CPU reads it. Several CPUs can have a view of the
  // same .per-pkg counter, and those views are adjacent in counters().
  struct Counter {
    std::size_t event = 0;
    CpuLocation cpu_location;
    bool is_gauge = false;
    bool is_shared = false;
    bool is_last_view = true;
    std::size_t group = 0;
    std::size_t member = 0;
    // The reading up to which its counts have already been returned as deltas.
    Tally taken;
  };

  static std::size_t descriptors(const Plan& plan);

  UncoreCounters(const Plan& plan, const Topology& topology);

  std::size_t events() const { return events_; }
  std::span<Counter> counters() { return counters_; }
  int fd_of(const Counter& counter) const;
  CpuList cpus() const;

  // Returns each counter's reading, in the order of counters(), without consuming any delta.
  std::vector<Tally> peek();

  void enable() const;
  // It also works after a counter's CPU has gone offline. Gauges are read only for a snapshot.
  UncoreDeltas read(bool with_gauges);

 private:
  Tally advance(Counter& counter);

  std::size_t events_;
  std::vector<OpenGroup> groups_;
  std::vector<Counter> counters_;
};

// Scales a delta by its own enabled and running times. A gauge is not scaled.
Tally scale_uncore_delta(Tally delta, bool is_gauge);

}  // namespace perftally
