#include "cli/run/subreaper.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/clock.h"
#include "base/resource_limits.h"
#include "cli/console.h"

namespace perftally {
namespace {

constexpr std::uint64_t kStopTimeoutNs = 2 * kNsPerSecond;

void warn_of_surviving_processes(const std::exception& failure) {
  print_warning(
      fmt::format("the command's descendants may still be running: {}", as_error(failure).what()));
}

// Returns whether any child is left.
bool reap_children() {
  pid_t child = 0;
  while ((child = waitpid(-1, nullptr, WNOHANG)) > 0) continue;
  return child == 0;
}

// A running process may be in the middle of a fork, so search once more after all have stopped.
void stop_all(std::set<Pid>& stopped) {
  const std::uint64_t deadline = now_ns() + kStopTimeoutNs;
  for (bool all_stopped = false; !all_stopped && now_ns() < deadline;) {
    all_stopped = std::none_of(stopped.begin(), stopped.end(), is_runnable);
    if (!all_stopped) usleep(1000);
    for (const Pid pid : descendants_of(Pid{getpid()}, {})) {
      if (stopped.contains(pid) || kill(raw(pid), SIGSTOP) != 0) continue;
      stopped.insert(pid);
      all_stopped = false;
    }
  }
}

}  // namespace

Subreaper::Subreaper(Pid command) {
  try {
    is_subreaper_ = descendants_of(Pid{getpid()}, {command}).empty();
    for (const Pid pid : is_subreaper_ ? std::vector<Pid>() : descendants_of(command, {}))
      if (auto handle = ProcessHandle::open(pid)) descendants_.push_back(std::move(*handle));
  } catch (const std::exception& failure) {
    warn_of_surviving_processes(failure);
  }
  if (is_subreaper_) prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Subreaper::~Subreaper() {
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

// All descendants get SIGSTOP first, for two reasons. A search after SIGTERM would also find the
// processes that they start in order to clean up. And a stopped parent reaps no child, so no pid
// can be reused before we signal it.
void Subreaper::end() const {
  for (const int signal : {SIGTERM, SIGCONT})
    for (const ProcessHandle& process : descendants_) process.send(signal);
  if (!is_subreaper_ || !reap_children()) return;
  std::set<Pid> stopped;
  try {
    stop_all(stopped);
  } catch (const std::exception& failure) {
    warn_of_surviving_processes(failure);
  }
  for (const int signal : {SIGTERM, SIGCONT})
    for (const Pid pid : stopped) kill(raw(pid), signal);
}

}  // namespace perftally
