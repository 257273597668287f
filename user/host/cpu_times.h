// The user and system time that the kernel has charged to tasks and CPUs.
#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <map>
#include <optional>

#include "base/ids.h"

namespace perftally {

struct CpuTimes {
  std::uint64_t user_ns = 0;
  std::uint64_t system_ns = 0;
};

// These are in whole ticks, and empty once the task is gone.
std::optional<CpuTimes> times_of_process(Pid pid);
std::optional<CpuTimes> times_of_thread(Tid tid);
std::map<Cpu, CpuTimes> times_of_cpus();

CpuTimes times_in(const rusage& usage);

// For a child of the caller, with the children that it has waited for. In microseconds once it has
// ended, which leaves it to be waited for.
std::optional<CpuTimes> times_of_child(Pid pid);

}  // namespace perftally
