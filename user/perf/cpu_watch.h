// Tells which CPUs have gone offline or come online. A CPU's events stay dead when it returns.
#pragma once

#include <map>
#include <string>

#include "base/fd.h"
#include "events/plan.h"

namespace perftally {

class CpuWatch {
 public:
  static std::size_t descriptors(const Plan& plan);

  struct Changes {
    // A CPU that left and returned since the last look is in both.
    CpuList gone;
    CpuList come;
  };

  // Needs the right to count whole CPUs. It watches those of the target, and with uncore events
  // or stacks all that are not spared.
  explicit CpuWatch(const Plan& plan);

  // Turns readable when any device changes. -1 where the kernel sends no such news.
  int fd() const { return news_.get(); }

  Changes look();
  // Makes the next look report the CPU as one that has come.
  void forget(Cpu cpu) { sentinels_.erase(cpu); }

 private:
  // A group of two events that never start. The kernel breaks it up when its CPU goes offline, and
  // reading it disturbs no CPU.
  struct Sentinel {
    Fd leader;
    Fd member;
  };

  bool post_sentinel(Cpu cpu);

  std::string sysfs_;
  // For its CPUs alone.
  Target watched_;
  Fd news_;
  std::map<Cpu, Sentinel> sentinels_;
};

}  // namespace perftally
