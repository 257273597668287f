// Locates sysfs, and reads which CPUs are online or isolated.
#pragma once

#include <string>

#include "base/cpu_list.h"

namespace perftally {

// Returns the directory that SYSFS_PATH names, or /sys. Throws if it is not a sysfs tree.
std::string sysfs_root();
// False for a copy of sysfs, which may describe another machine.
bool is_own_sysfs(const std::string& sysfs);

// Empty for a tree that describes no CPUs.
CpuList online_cpus(const std::string& sysfs);
// Returns the CPUs that are isolated by isolcpus=, nohz_full= or an isolated cpuset partition.
CpuList isolated_cpus(const std::string& sysfs);
// Returns the CPUs of nohz_full=, whose tick stops while they run a single task.
CpuList tickless_cpus(const std::string& sysfs);
// If the CPU is going offline or online right now, this blocks until it has done so.
bool is_online(const std::string& sysfs, Cpu cpu);

}  // namespace perftally
