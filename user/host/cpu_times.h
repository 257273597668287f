// Reads the user and system time that the kernel has accounted to tasks and CPUs. The user_time and
// system_time events use it.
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

// These three read /proc, so their resolution is one clock tick. The first two return nothing once
// the task is gone.
std::optional<CpuTimes> times_of_process(Pid pid);
std::optional<CpuTimes> times_of_thread(Tid tid);
std::map<Cpu, CpuTimes> times_of_cpus();

CpuTimes times_of_rusage(const rusage& usage);

// Returns the times of a child of the caller, including the children that it has waited for. Once
// the child has exited, the resolution is a microsecond. This does not reap it.
std::optional<CpuTimes> times_of_child(Pid pid);

}  // namespace perftally
