// What perftally's own process uses and may do, and keeping it out of the way.
#pragma once

#include <cstdint>

#include "base/cpu_list.h"
#include "host/rights.h"

namespace perftally {

struct OwnUse {
  std::uint64_t cpu_ns = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t virtual_bytes = 0;
  std::uint64_t descriptors = 0;
  std::uint64_t descriptor_limit = 0;
};

OwnUse own_use();

// Whether it is in effect. Unlike read_rights(), this does not fork.
bool has_capability(Capability capability);

// For the calling thread, and those that it starts later. It stays if it may run nowhere else.
void stay_off(const CpuList& cpus);

// Has the allocator keep little that is not in use. Call it before any thread starts.
void allocate_frugally();
// Hands free memory back to the kernel.
void release_free_memory();

}  // namespace perftally
