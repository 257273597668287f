// Runs uncore.bpf.c on a set of uncore counters, and returns the deltas of its sums by die.
#pragma once

#include <map>
#include <vector>

#include "engine/uncore/boxes.h"
#include "loader/uncore_program.h"

namespace perftally {

class DieSums {
 public:
  static std::size_t descriptors(const Plan& plan);

  // Rows come from the hash keyed by (event, socket, die), unless they are by CPU, core or node.
  DieSums(Boxes& boxes, const Plan& plan, const Messages& messages);

  void start() const;
  UncoreGains read();
  // Stops the BPF programs and returns their last deltas. UncoreCounters::read() gives later
  // counts.
  UncoreGains hand_back();

 private:
  using DieKey = std::pair<std::size_t, Place>;

  UncoreGains take_gains();

  Boxes& boxes_;
  bool rows_by_box_;
  CpuList cpus_;
  UncoreProgram program_;
  std::vector<OpenGroup> clocks_;
  // The values of the maps at the last read.
  std::vector<Tally> of_box_;
  std::map<DieKey, Tally> of_die_;
  std::vector<Tally> of_event_;
  std::uint64_t failed_reads_ = 0;
};

}  // namespace perftally
