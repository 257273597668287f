// Detects CPUs that go offline or come online. A session needs to know, because the events of a CPU
// stay dead after it returns and must be opened again.
#pragma once

#include <map>
#include <string>

#include "base/fd.h"
#include "events/plan.h"

namespace perftally {

class CpuWatch {
 public:
  // Returns how many file descriptors a CpuWatch needs for the plan.
  static std::size_t descriptors(const Plan& plan);

  struct Changes {
    // A CPU that left and returned since the last look() is in both lists.
    CpuList gone;
    CpuList come;
  };

  // Needs the privileges to count whole CPUs. It watches the target's CPUs or, if the plan has
  // uncore events or stacks, all CPUs that the run does not skip.
  explicit CpuWatch(const Plan& plan);

  // A uevent socket, which turns readable when any device changes. It is -1 if there is none.
  // Where uevents do not arrive, as in some containers, changes are noticed at the next snapshot.
  int fd() const { return uevents_.get(); }

  // Returns the CPUs that have gone offline or come online since the last call.
  Changes look();
  // Makes the next look() report the CPU as newly online.
  void forget(Cpu cpu) { sentinels_.erase(cpu); }

 private:
  // A group of two events that are never enabled. The kernel breaks it up when its CPU goes
  // offline, which reveals even a CPU that has since returned. Reading it interrupts no CPU.
  struct Sentinel {
    Fd leader;
    Fd member;
  };

  bool open_sentinel(Cpu cpu);

  std::string sysfs_;
  // Only its CPU lists are used.
  Target watched_;
  Fd uevents_;
  std::map<Cpu, Sentinel> sentinels_;
};

}  // namespace perftally
