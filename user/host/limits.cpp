#include "host/limits.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"
#include "host/privileges.h"

namespace perftally {
namespace {

std::size_t count_open_fds(rlim_t limit) {
  const std::vector<std::string> listed = list_directory("/proc/self/fd");
  if (!listed.empty()) return listed.size() - 1;  // less that of the listing

  std::size_t count = 0;
  for (int fd = 0; fd < static_cast<int>(std::min<rlim_t>(limit, 1024)); ++fd)
    if (fcntl(fd, F_GETFD) >= 0) ++count;
  return count;
}

}  // namespace

std::optional<int> perf_event_paranoid() {
  const std::string text = read_text("/proc/sys/kernel/perf_event_paranoid").value_or("");
  int level = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), level).ec != std::errc())
    return std::nullopt;
  return level;
}

std::optional<std::uint64_t> max_sample_rate() {
  return read_kernel_sysctl("perf_event_max_sample_rate");
}

std::optional<std::uint64_t> max_stack_frames() {
  return read_kernel_sysctl("perf_event_max_stack");
}

std::string perf_access_hint(PerfAccess access, std::optional<int> paranoid) {
  const int needed = static_cast<int>(access);
  if (paranoid && *paranoid <= needed)
    return "kernel.perf_event_paranoid allows this, so the event needs CAP_PERFMON or "
           "CAP_SYS_ADMIN, "
           "or a seccomp or security policy forbids perf_event_open";
  // Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON is not enough.
  const char* capability = paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
  return fmt::format("run as root or with {}, or `sysctl kernel.perf_event_paranoid={}`{}",
                     capability, needed, paranoid ? fmt::format(" (it is {})", *paranoid) : "");
}

std::size_t available_fds() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - std::min(count_open_fds(limit.rlim_cur), limit.rlim_cur);
}

void require_fds(std::size_t more) {
  // A reserve for the files and eventfds that a run opens briefly.
  constexpr std::size_t kSpare = 8;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::size_t needed = count_open_fds(limit.rlim_cur) + more + kSpare;
  if (needed > limit.rlim_cur)
    throw OutOfFds(
        fmt::format("this run needs {} file descriptors, and the limit is {}", needed,
                    limit.rlim_cur),
        fmt::format("raise it with `ulimit -n {}`, or count fewer events, CPUs or threads",
                    needed));
}

}  // namespace perftally
