#include "host/own_process.h"

#include <linux/capability.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/clock.h"
#include "base/files.h"
#include "base/strings.h"
#include "host/limits.h"

namespace perftally {

ProcessUsage read_own_usage() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::string sizes = read_text("/proc/self/statm").value_or("");
  const std::vector<std::string_view> pages = split(sizes, " ");
  const auto bytes = [&](std::size_t field) {
    return parse_unsigned(field < pages.size() ? pages[field] : "").value_or(0) *
           static_cast<std::uint64_t>(getpagesize());
  };
  return {.cpu_ns = static_cast<std::uint64_t>(used.tv_sec) * kNsPerSecond +
                    static_cast<std::uint64_t>(used.tv_nsec),
          .resident_bytes = bytes(1),
          .virtual_bytes = bytes(0),
          .descriptors = limit.rlim_cur - available_fds(),
          .descriptor_limit = limit.rlim_cur};
}

bool has_capability(Capability capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const auto number = static_cast<unsigned>(capability);
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(number / 32).effective >> (number % 32) & 1U) != 0;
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
