// Builds a Topology from the ids that sysfs or a perf.data header gives. Every CPU gets a socket,
// die and core, even where the kernel omits or repeats ids.
#pragma once

#include <optional>
#include <vector>

#include "model/topology.h"

namespace perftally {

// What the kernel reports for one CPU. An id that the kernel reports as negative is left empty.
struct CpuInfo {
  Cpu cpu{};
  std::optional<int> package_id;
  std::optional<int> die_id;
  std::optional<int> core_id;
  // The first of the CPUs that share its package, and the first of those that share its core.
  Cpu first_in_package{};
  Cpu first_in_core = kAnyCpu;
  Node node{-1};
};

// A missing die id is die 0. On kernels that number dies across sockets, the numbers can be off if
// every socket has a die that is entirely offline.
Topology build_topology(const std::vector<CpuInfo>& cpus);

}  // namespace perftally
