// The topology and the PMUs of a machine, as `doctor` reports them.
#pragma once

#include <string>
#include <vector>

#include "base/cpu_list.h"
#include "model/topology.h"

namespace perftally {

// A PMU that is tied to some CPUs. All instances of an uncore PMU form one family.
struct PmuFamily {
  std::string name;
  std::size_t instances = 0;
  bool is_core = false;
  CpuList cpus;
};

struct Machine {
  Topology topology;
  std::vector<PmuFamily> pmus;
};

Machine read_machine(const std::string& sysfs);

}  // namespace perftally
