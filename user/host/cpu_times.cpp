#include "host/cpu_times.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/strings.h"

namespace perftally {
namespace {

std::uint64_t ticks_to_ns(std::string_view ticks) {
  return parse_unsigned(ticks).value_or(0) * clock_tick_ns();
}

std::uint64_t timeval_to_ns(const timeval& time) {
  return to_ns({time.tv_sec, time.tv_usec * 1000});
}

std::optional<CpuTimes> read_task_times(const std::string& path, bool with_children) {
  // The index of utime, counted from the field after the comm, which can hold any byte. stime,
  // cutime and cstime follow it.
  constexpr std::size_t kUser = 11;
  const std::string text = read_text(path).value_or("");
  const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), " ");
  if (fields.size() < kUser + 4) return std::nullopt;
  const auto sum = [&](std::size_t field) {
    return ticks_to_ns(fields[field]) + (with_children ? ticks_to_ns(fields[field + 2]) : 0);
  };
  return CpuTimes{sum(kUser), sum(kUser + 1)};
}

}  // namespace

std::optional<CpuTimes> times_of_process(Pid pid) {
  return read_task_times(fmt::format("/proc/{}/stat", raw(pid)), false);
}

std::optional<CpuTimes> times_of_thread(Tid tid) {
  return read_task_times(fmt::format("/proc/{0}/task/{0}/stat", raw(tid)), false);
}

std::map<Cpu, CpuTimes> times_of_cpus() {
  std::map<Cpu, CpuTimes> times;
  const std::string text = read_text("/proc/stat").value_or("");
  for (const std::string_view line : split(text, "\n")) {
    // cpuN user nice system
    const auto fields = split(line, " ");
    if (const auto cpu = number_after(fields.front(), "cpu"); cpu && fields.size() > 3)
      times[Cpu{static_cast<int>(*cpu)}] = {ticks_to_ns(fields[1]) + ticks_to_ns(fields[2]),
                                            ticks_to_ns(fields[3])};
  }
  return times;
}

CpuTimes times_of_rusage(const rusage& usage) {
  return {timeval_to_ns(usage.ru_utime), timeval_to_ns(usage.ru_stime)};
}

// The raw waitid system call returns the rusage, which glibc's wrapper does not.
std::optional<CpuTimes> times_of_child(Pid pid) {
  siginfo_t ended{};
  rusage usage{};
  if (syscall(SYS_waitid, P_PID, raw(pid), &ended, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 ||
      ended.si_pid == 0)
    return read_task_times(fmt::format("/proc/{}/stat", raw(pid)), true);
  return times_of_rusage(usage);
}

}  // namespace perftally
