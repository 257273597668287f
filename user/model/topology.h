// The socket, die, core and NUMA node of each CPU. The ledger needs these for --by socket, die,
// core and node.
#pragma once

#include <compare>
#include <map>

#include "base/ids.h"
#include "model/keys.h"

namespace perftally {

// A field that is not known, or not asked for, is -1.
struct CpuLocation {
  Socket socket{-1};
  Die die{-1};    // within the socket
  Core core{-1};  // within the die
  Node node{-1};
  Cpu cpu = kAnyCpu;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang 14 takes the comparison with 0 for a pointer
  auto operator<=>(const CpuLocation&) const = default;

  // Returns a copy with only the fields that these keys group by.
  CpuLocation restricted_to(const Keys& keys) const;
};

class Topology {
 public:
  void add(const CpuLocation& cpu_location) { locations_.emplace(cpu_location.cpu, cpu_location); }
  // Adds the CPUs that are new in a later reading. Numbers can shift as CPUs come and go, so a new
  // CPU takes the socket, die and core numbers of the known CPUs that are its siblings in `later`.
  void add_new_cpus(const Topology& later);

  const std::map<Cpu, CpuLocation>& locations() const { return locations_; }
  // For an unknown CPU, every field but `cpu` is -1.
  CpuLocation location_of(Cpu cpu) const;
  // How many rows these keys would give.
  std::size_t count(const Keys& keys) const;

 private:
  std::map<Cpu, CpuLocation> locations_;
};

}  // namespace perftally
