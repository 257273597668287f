// Finds the CPUs in a `perf stat record` file that read the same counter, so that Replay counts it
// once.
#pragma once

#include "host/pmu.h"
#include "perfdata/recording.h"

namespace perftally {

// perf writes each CPU's reading unchanged. But with -C it opens an uncore event on every listed
// CPU, and the kernel redirects them all to the CPU that owns the uncore PMU instance. Likewise a
// .per-pkg event is one counter for a whole die, which the file does not record.
class CounterOwners {
 public:
  explicit CounterOwners(const Recording& recording) : recording_(recording) {}

  // Returns the same CPU for all readings of one counter. `event` is an index in the file. Throws
  // if the file shows that the reading belongs to another CPU, but not to which.
  Cpu owner_of(std::size_t event, const StatRecord& stat);

 private:
  std::optional<Cpu> find_owner(const FileEvent& event, Cpu cpu);
  std::optional<Cpu> owner_in_cpumask(const FileEvent& event, Cpu cpu) const;
  bool is_per_package(const FileEvent& event);

  const Recording& recording_;
  std::optional<Topology> topology_;
  std::optional<std::vector<Pmu>> local_pmus_;
  std::map<std::pair<std::size_t, Cpu>, std::optional<Cpu>> owners_;
  std::map<CpuLocation, Cpu> die_owners_;
};

}  // namespace perftally
