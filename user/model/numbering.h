// Builds a Topology from the ids that sysfs or a perf.data header gives. Every CPU gets a socket,
// die and core, even where the kernel omits or repeats ids.
#pragma once

#include <optional>
#include <vector>

#include "model/topology.h"

namespace perftally {

// What the kernel reports for one CPU. An id that is negative there is empty here.
struct CpuFacts {
  Cpu cpu{};
  std::optional<int> package_id;
  std::optional<int> die_id;
  std::optional<int> core_id;
  // The first of the CPUs that share its package, and the first of those that share its core.
  Cpu package_head{};
  Cpu core_head = kAnyCpu;
  Node node{-1};
};

Topology number_places(const std::vector<CpuFacts>& facts);

}  // namespace perftally
