// Tells which CPUs have gone offline or come online. A CPU's events stay dead when it returns.
#pragma once

#include <map>
#include <string>

#include "base/fd.h"
#include "events/target.h"

namespace perftally {

class CpuWatch {
 public:
  static std::size_t descriptors(const Target& target) { return 2 * target.cpus.size() + 1; }

  struct Changes {
    // A CPU that left and returned since the last look is in both.
    CpuList gone;
    CpuList come;
  };

  // Needs the right to count whole CPUs.
  CpuWatch(std::string sysfs, const Target& target);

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
  Target target_;
  Fd news_;
  std::map<Cpu, Sentinel> sentinels_;
};

}  // namespace perftally
