#include "host/limits.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/resource_limits.h"
#include "base/strings.h"
#include "base/wide.h"

namespace perftally {
namespace {

std::size_t count_open_fds(rlim_t limit) {
  const std::vector<std::string> listed = list_directory("/proc/self/fd");
  if (!listed.empty()) return listed.size() - 1;  // without the listing's own

  std::size_t count = 0;
  for (int fd = 0; fd < static_cast<int>(std::min<rlim_t>(limit, 1024)); ++fd)
    if (fcntl(fd, F_GETFD) >= 0) ++count;
  return count;
}

}  // namespace

bool has_capability(Capability capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const auto number = static_cast<unsigned>(capability);
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(number / 32).effective >> (number % 32) & 1U) != 0;
}

std::optional<std::uint64_t> read_kernel_sysctl(const std::string& name) {
  return parse_unsigned(read_text("/proc/sys/kernel/" + name).value_or(""));
}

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
           "CAP_SYS_ADMIN, or a seccomp or security policy forbids perf_event_open";
  // Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON is not enough.
  const char* capability = paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
  return fmt::format("run as root or with {}, or `sysctl kernel.perf_event_paranoid={}`{}",
                     capability, needed, paranoid ? fmt::format(" (it is {})", *paranoid) : "");
}

std::size_t available_fds() {
  const std::uint64_t limit = soft_limit(RLIMIT_NOFILE);
  return saturating_sub(limit, count_open_fds(limit));
}

void require_fds(std::size_t more) {
  // A reserve for the files and eventfds that a run opens briefly.
  constexpr std::size_t kSpare = 8;
  const std::uint64_t limit = soft_limit(RLIMIT_NOFILE);
  const std::size_t needed = count_open_fds(limit) + more + kSpare;
  if (needed > limit)
    throw OutOfFds(
        fmt::format("this run needs {} file descriptors, and the limit is {}", needed, limit),
        fmt::format("raise it with `ulimit -n {}`, or count fewer events, CPUs or threads",
                    needed));
}

}  // namespace perftally
