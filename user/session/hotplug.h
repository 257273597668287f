// Handles CPU hotplug for a session: keeps its engines on the online CPUs, and reports the gaps in
// the counts. The changes come from perf/cpu_watch.h.
//
// Values are not scaled up for a gap. An uncore counter moves to another CPU of its die, and misses
// only the time of the move.
#pragma once

#include <set>
#include <vector>

#include "engine/engine.h"
#include "perf/cpu_watch.h"

namespace perftally {

class Hotplug {
 public:
  Hotplug(const Plan& plan, Messages messages)
      : watch_(plan),
        target_(plan.target),
        sysfs_(plan.sysfs),
        messages_(std::move(messages)),
        columns_(plan.events.size() + plan.uncore.size()) {}

  // Becomes readable when apply_changes() may have work. -1 if there is no such notification.
  int fd() const { return watch_.fd(); }

  void apply_changes(const std::vector<Engine*>& engines, Topology& topology,
                     std::uint64_t elapsed_ns);

  // Returns the running total of gaps for a snapshot. Each call adds the CPUs that were missing at
  // any time since the previous call. If such a CPU was online but could not be counted, the totals
  // are marked incomplete.
  Losses count_gaps();
  // The target's CPUs that went offline, or that could not be counted when they came online.
  CpuList missing_cpus() const { return {missing_.begin(), missing_.end()}; }

 private:
  void resume(Cpu cpu, const std::vector<Engine*>& engines, std::uint64_t elapsed_ns);

  CpuWatch watch_;
  Target target_;
  std::string sysfs_;
  Messages messages_;
  // The number of columns whose events have counters.
  std::size_t columns_;
  std::set<Cpu> missing_;
  std::set<Cpu> missed_since_snapshot_;
  std::set<Cpu> failed_;
  bool failed_since_snapshot_ = false;
  Losses losses_;
};

}  // namespace perftally
