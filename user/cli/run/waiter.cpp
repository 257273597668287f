#include "cli/run/waiter.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/clock.h"
#include "host/limits.h"

namespace perftally {
namespace {

ProcessHandle watch_process(Tid leader) {
  const auto owner = process_of(leader);
  if (owner && leader_of(*owner) != leader)
    throw Error(fmt::format("{} is a thread of process {}", raw(leader), raw(*owner)),
                fmt::format("use -t {} or -p {}", raw(leader), raw(*owner)));
  auto handle = ProcessHandle::open(Pid{raw(leader)});
  if (!handle || handle->ended())
    throw Error(fmt::format("there is no running process {}", raw(leader)), "check the id with ps");
  return std::move(*handle);
}

ThreadWatch watch_thread(Tid tid) {
  auto handle = ThreadWatch::open(tid);
  if (!handle)
    throw Error(fmt::format("there is no running thread {}", raw(tid)), "check the id with ps -T");
  return std::move(*handle);
}

}  // namespace

Waiter::Waiter(const Target& target, const Signals& signals, const Job* job)
    : signals_(signals), job_(job), attached_(target.is_tasks() && !target.is_command()) {
  if (!attached_) return;
  require_own_proc();
  require_fds(target.tasks.size());
  for (const Tid task : target.tasks) {
    if (target.kind == Target::Kind::kProcesses)
      processes_.push_back(watch_process(task));
    else
      threads_.push_back(watch_thread(task));
  }
}

bool Waiter::stop_requested() {
  while (signal_ == 0) {
    const auto signal = signals_.take();
    if (!signal) return false;
    // Ctrl-C also reaches a command in our process group, which decides for itself whether to exit.
    const bool left_to_command =
        signal->from_terminal && job_ != nullptr && getpgid(raw(job_->pid())) == getpgrp();
    (left_to_command ? terminal_signal_ : signal_) = signal->number;
  }
  return true;
}

std::optional<Waiter::Wake> Waiter::check() {
  if (stop_requested()) return Wake{Wake::Cause::kSignal, signal_};
  if (job_ != nullptr && job_->process().ended()) return Wake{Wake::Cause::kCommandEnded};

  std::erase_if(processes_, [](const ProcessHandle& process) { return process.ended(); });
  std::erase_if(threads_, [](const ThreadWatch& thread) { return is_ready(thread.fd(), POLLIN); });
  if (attached_ && processes_.empty() && threads_.empty()) return Wake{Wake::Cause::kTargetEnded};
  return std::nullopt;
}

Waiter::Wake Waiter::wait(std::optional<std::uint64_t> deadline_ns, int input,
                          const std::vector<int>& failures) {
  for (;;) {
    if (const auto wake = check()) return *wake;
    if (std::ranges::any_of(failures, [](int fd) { return fd >= 0 && is_ready(fd, POLLIN); }))
      return {Wake::Cause::kFailure};
    const std::uint64_t now = now_ns();
    if (deadline_ns && now >= *deadline_ns) return {Wake::Cause::kDeadline};
    if (input >= 0 && is_ready(input, POLLIN)) return {Wake::Cause::kInput};

    std::vector<pollfd> waits{{.fd = signals_.fd(), .events = POLLIN},
                              {.fd = input, .events = POLLIN}};
    for (const int fd : failures) waits.push_back({.fd = fd, .events = POLLIN});
    if (job_ != nullptr) waits.push_back({.fd = job_->process().fd(), .events = POLLIN});
    for (const ProcessHandle& process : processes_)
      waits.push_back({.fd = process.fd(), .events = POLLIN});
    for (const ThreadWatch& thread : threads_)
      waits.push_back({.fd = thread.fd(), .events = POLLIN});

    const std::uint64_t pause = deadline_ns ? *deadline_ns - now : 3600 * kNsPerSecond;
    const timespec limit{.tv_sec = static_cast<time_t>(pause / kNsPerSecond),
                         .tv_nsec = static_cast<long>(pause % kNsPerSecond)};
    if (ppoll(waits.data(), waits.size(), &limit, nullptr) < 0 && errno != EINTR)
      throw system_error("cannot wait for the end of the run", errno);
  }
}

}  // namespace perftally
