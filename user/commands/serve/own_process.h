// perftally's own process: its resource usage, CPU affinity and allocator settings.
#pragma once

#include <cstdint>

#include "base/cpu_list.h"

namespace perftally {

struct ProcessUsage {
  std::uint64_t cpu_ns = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t virtual_bytes = 0;
  std::uint64_t descriptors = 0;
  std::uint64_t descriptor_limit = 0;
};

ProcessUsage read_own_usage();

// Removes `cpus` from the affinity of the calling thread and of those that it starts later. Does
// nothing if no CPU would remain.
void avoid_cpus(const CpuList& cpus);

// Makes malloc keep little unused memory. Call it before any thread starts.
void tune_malloc();
// Returns the allocator's free memory to the kernel.
void release_free_memory();

}  // namespace perftally
