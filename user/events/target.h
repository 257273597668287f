// Whose events are counted.
#pragma once

#include <algorithm>
#include <vector>

#include "base/ids.h"
#include "host/cpus.h"
#include "model/cgroup.h"

namespace perftally {

struct Target {
  enum class Kind {
    kCommand,    // one process that waits to exec, and is counted from then on
    kProcesses,  // every thread of some running processes
    kThreads,    // some running threads
    kCpus,       // every task, or every one of some cgroups
  };

  Kind kind = Kind::kCpus;
  // A process is named by its leader.
  std::vector<Tid> tasks;
  // Where to count. Empty for all online CPUs, which a plan then lists.
  CpuList cpus;
  // In a plan: the CPUs as the user gave them, while `cpus` follows those that are online.
  CpuList named_cpus;
  // Without a list of CPUs, leave out the isolated ones.
  bool spares_isolated = false;
  // In a plan: the isolated CPUs that are left out. Nothing is opened there.
  CpuList spared_cpus;
  // For kCpus. If there are any, only their tasks are counted.
  CgroupChoice cgroups;
  // Also count the threads and processes that the tasks start.
  bool follow_children = true;
  // The command is a set-id program, at whose exec the kernel removes the events of its task.
  bool drops_events = false;

  bool wants(Cpu cpu) const {
    return named_cpus.empty() ? !holds(spared_cpus, cpu) : holds(named_cpus, cpu);
  }
  // For a plan's target, and a thread of one of its processes.
  bool may_hold(Tid tid) const {
    return kind != Kind::kThreads || std::binary_search(tasks.begin(), tasks.end(), tid);
  }
  bool is_tasks() const { return kind != Kind::kCpus; }
  bool is_command() const { return kind == Kind::kCommand; }
};

}  // namespace perftally
