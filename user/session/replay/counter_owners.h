// Finds the CPUs of a `perf stat record` file that read one and the same counter.
#pragma once

#include "host/pmu.h"
#include "perfdata/recording.h"

namespace perftally {

// perf writes each CPU's reading as it is. But with -C it opens an uncore event on every CPU of the
// list, and the kernel hands them all to the one that owns the box. A .per-pkg event is likewise
// one counter for a whole die, which the file does not say.
class CounterOwners {
 public:
  explicit CounterOwners(const Recording& recording) : recording_(recording) {}

  // The same CPU for all readings of one counter of the event with that index. Throws if the file
  // shows that this one counted for another CPU, but not for which.
  Cpu owner_of(std::size_t event, const StatRecord& stat);

 private:
  std::optional<Cpu> find_owner(const FileEvent& event, Cpu cpu);
  std::optional<Cpu> owner_in_cpumask(const FileEvent& event, Cpu cpu) const;
  bool is_per_package(const FileEvent& event);

  const Recording& recording_;
  std::optional<Topology> topology_;
  std::optional<std::vector<Pmu>> local_pmus_;
  std::map<std::pair<std::size_t, Cpu>, std::optional<Cpu>> owners_;
  std::map<Place, Cpu> die_owners_;
};

}  // namespace perftally
