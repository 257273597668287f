// Turns the labels in the BPF maps into threads, with the paths of their cgroups.
#pragma once

#include <optional>
#include <unordered_map>

#include "events/plan.h"
#include "loader/tally_program.h"

namespace perftally {

class LabelReader {
 public:
  // Also tells the programs which cgroups are targets.
  LabelReader(TallyProgram& program, const Plan& plan);

  // Empty if rows are by cgroup, and the programs had no room for this one's path.
  std::optional<Thread> thread_of(const pt_label& label);
  // Takes the cgroups that have been removed out of the map, once there are some.
  void collect();
  // After each reading of all rows. It forgets the paths that no label can refer to any more.
  void end_reading();
  // Whether it has learned so many paths since the last reading that another should free some.
  bool needs_reading() const { return learned_since_reading_ >= kMaxPathsBetweenReadings; }

  // How often a cgroup had no path.
  std::uint64_t unnamed() const { return unnamed_; }

 private:
  static constexpr std::size_t kMaxPathsBetweenReadings = 1024;

  struct Known {
    CgroupPath row;
    std::uint64_t last_reading = 0;
  };

  Known& learn(std::uint64_t id, const pt_cgroup& cgroup);

  TallyProgram& program_;
  bool by_cgroup_;
  CgroupMatcher matcher_;
  // Of our cgroup namespace, in the whole hierarchy.
  CgroupPath root_{"/"};
  std::unordered_map<std::uint64_t, Known> known_;
  std::uint64_t readings_ = 0;
  std::size_t learned_since_reading_ = 0;
  std::uint64_t unnamed_ = 0;
  std::uint64_t last_unnamed_ = 0;
};

}  // namespace perftally
