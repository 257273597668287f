#include "commands/serve/own_process.h"

#include <malloc.h>
#include <sched.h>

#include <array>
#include <ctime>

#include "base/clock.h"
#include "base/files.h"
#include "base/resource_limits.h"
#include "base/strings.h"
#include "host/limits.h"

namespace perftally {

ProcessUsage read_own_usage() {
  const std::uint64_t limit = soft_limit(RLIMIT_NOFILE);
  const std::string sizes = read_text("/proc/self/statm").value_or("");
  const std::vector<std::string_view> pages = split(sizes, " ");
  const auto bytes = [&](std::size_t field) {
    return parse_unsigned(field < pages.size() ? pages[field] : "").value_or(0) * page_size();
  };
  return {.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID),
          .resident_bytes = bytes(1),
          .virtual_bytes = bytes(0),
          .descriptors = limit - available_fds(),
          .descriptor_limit = limit};
}

void avoid_cpus(const CpuList& cpus) {
  std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> allowed{};
  if (cpus.empty() || sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return;
  for (const Cpu cpu : cpus)
    CPU_CLR_S(static_cast<std::size_t>(raw(cpu)), sizeof allowed, allowed.data());
  // The kernel refuses an empty set.
  sched_setaffinity(0, sizeof allowed, allowed.data());
}

// With one arena per thread, each would stay at its own peak size. Setting the mmap threshold stops
// glibc from raising it to the size of the largest freed block.
void tune_malloc() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 256 * 1024);
}

void release_free_memory() {
  malloc_trim(0);
}

}  // namespace perftally
