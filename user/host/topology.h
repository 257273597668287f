// Reads the sockets, dies, cores and memory nodes of the online CPUs from sysfs.
#pragma once

#include <string>

#include "model/topology.h"

namespace perftally {

// Every online CPU gets a complete location, even if the kernel omits or repeats ids.
Topology read_topology(const std::string& sysfs);

// Returns the kernel's die_id of the CPU. Newer kernels number dies across all sockets, whereas a
// CpuLocation numbers them from 0 in each socket.
Die kernel_die_of(const std::string& sysfs, Cpu cpu);

}  // namespace perftally
