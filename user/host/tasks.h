// Running processes and threads, as /proc shows them.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"
#include "model/keys.h"

namespace perftally {

// Throws unless /proc belongs to the caller's pid namespace, so that its numbers mean the same.
void require_own_proc();
bool in_root_pid_namespace();

// CLOCK_MONOTONIC as the kernel's records and BPF have it, who know nothing of time namespaces.
class RecordClock {
 public:
  RecordClock();
  std::uint64_t now_ns() const;

 private:
  std::int64_t offset_ns_;
};

// What a hypervisor has taken from all CPUs since boot, in whole ticks.
std::uint64_t stolen_ns();

std::vector<Pid> all_processes();
// Sorted; none if the process is gone.
std::vector<Tid> threads_of(Pid pid);
std::optional<Pid> process_of(Tid tid);
Comm comm_of(Tid tid);
// Without the `spared` ones and all below them.
std::vector<Pid> descendants_of(Pid pid, const std::set<Pid>& spared);
// Whether its leader runs, or waits for a CPU.
bool is_runnable(Pid pid);

// Stands for one process, whatever becomes of its pid. The descriptor turns readable at its end.
class ProcessHandle {
 public:
  // Empty, with errno set, if there is no such process.
  static std::optional<ProcessHandle> open(Pid pid);

  int fd() const { return fd_.get(); }
  // Waits up to that long for the end.
  bool ended(int wait_ms = 0) const;
  void send(int signal) const;

 private:
  explicit ProcessHandle(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

}  // namespace perftally
