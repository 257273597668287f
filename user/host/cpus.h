// Where sysfs is, and which CPUs it says are online.
#pragma once

#include <string>

#include "base/cpu_list.h"

namespace perftally {

// The folder that SYSFS_PATH names, or /sys. Throws if there is no such folder.
std::string sysfs_root();
// False for a copy, which may be of another machine.
bool is_own_sysfs(const std::string& sysfs);

// None for a tree that describes no CPUs.
CpuList online_cpus(const std::string& sysfs);
// Those that the kernel keeps other work away from: by isolcpus=, by nohz_full=, or as an isolated
// partition of cpusets.
CpuList isolated_cpus(const std::string& sysfs);
// Those of nohz_full=, whose tick stops while they run one task.
CpuList tickless_cpus(const std::string& sysfs);
// If the CPU is just now going offline or online, this waits for the end of that.
bool is_online(const std::string& sysfs, Cpu cpu);

}  // namespace perftally
