// Has BPF add up a set of boxes, and takes what its maps have gained.
#pragma once

#include <map>
#include <vector>

#include "engine/uncore/boxes.h"
#include "loader/uncore_program.h"

namespace perftally {

class DieSums {
 public:
  static std::size_t descriptors(const Plan& plan);

  // Rows come from the hash of dies, unless the keys need the CPU of each box.
  DieSums(Boxes& boxes, const Plan& plan, const Messages& messages);

  void start() const;
  UncoreGains read();
  // Ends the summing. What the boxes have counted beyond this, their own read() will give.
  UncoreGains hand_back();

 private:
  using DieKey = std::pair<std::size_t, Place>;

  UncoreGains take_gains();

  Boxes& boxes_;
  bool rows_by_box_;
  CpuList cpus_;
  UncoreProgram program_;
  std::vector<OpenGroup> clocks_;
  // The maps as they last stood.
  std::vector<Tally> of_box_;
  std::map<DieKey, Tally> of_die_;
  std::vector<Tally> of_event_;
  std::uint64_t failed_reads_ = 0;
};

}  // namespace perftally
