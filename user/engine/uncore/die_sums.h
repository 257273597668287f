// Runs uncore.bpf.c on a set of uncore counters, and returns the deltas of its sums by die.
#pragma once

#include <map>
#include <vector>

#include "engine/uncore/uncore_counters.h"
#include "loader/uncore_program.h"

namespace perftally {

class DieSums {
 public:
  static std::size_t descriptors(const Plan& plan);

  // Rows come from the hash keyed by (event, socket, die), unless they are by CPU, core or node.
  DieSums(UncoreCounters& uncore_counters, const Plan& plan, const Messages& messages);

  void start() const;
  UncoreDeltas read();
  // Stops the BPF programs and returns their last deltas. UncoreCounters::read() gives later
  // counts.
  UncoreDeltas finish();

 private:
  using DieKey = std::pair<std::size_t, CpuLocation>;

  UncoreDeltas take_deltas();

  UncoreCounters& uncore_counters_;
  bool rows_by_counter_;
  CpuList cpus_;
  UncoreProgram program_;
  std::vector<OpenGroup> clocks_;
  // The values of the maps at the last read.
  std::vector<Tally> by_counter_;
  std::map<DieKey, Tally> by_die_;
  std::vector<Tally> by_event_;
  std::uint64_t failed_reads_ = 0;
};

}  // namespace perftally
