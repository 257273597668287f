// What `doctor` reports of a machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cpu_list.h"
#include "model/topology.h"

namespace perftally {

// A PMU that is tied to some CPUs, with its boxes taken together.
struct PmuFamily {
  std::string name;
  std::size_t boxes = 0;
  bool is_core = false;
  CpuList cpus;
};

struct Machine {
  Topology topology;
  std::vector<PmuFamily> pmus;
};

}  // namespace perftally
