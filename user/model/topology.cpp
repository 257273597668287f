#include "model/topology.h"

#include <algorithm>
#include <set>

namespace perftally {
namespace {

// Returns the number that the known CPUs in the same socket, die or core (`unit`) have. If there
// are none, returns the first free number, starting from the new CPU's own.
template <class Id>
Id assign_number(const CpuLocation& new_cpu, Id CpuLocation::*field, const Keys& unit,
                 const Topology& later, const std::map<Cpu, CpuLocation>& known,
                 CpuLocation numbered) {
  std::set<CpuLocation> taken;
  for (const auto& [cpu, cpu_location] : known) {
    if (later.location_of(cpu).restricted_to(unit) == new_cpu.restricted_to(unit))
      return cpu_location.*field;
    if (later.locations().contains(cpu)) taken.insert(cpu_location.restricted_to(unit));
  }
  while (taken.contains(numbered.restricted_to(unit)))
    numbered.*field = Id{raw(numbered.*field) + 1};
  return numbered.*field;
}

}  // namespace

CpuLocation CpuLocation::restricted_to(const Keys& keys) const {
  CpuLocation part;
  if (keys.show_socket()) part.socket = socket;
  if (keys.show_die()) part.die = die;
  if (keys.core) part.core = core;
  if (keys.node) part.node = node;
  if (keys.cpu) part.cpu = cpu;
  return part;
}

void Topology::add_new_cpus(const Topology& later) {
  for (const auto& [cpu, new_cpu] : later.locations_) {
    if (locations_.contains(cpu)) continue;
    CpuLocation cpu_location = new_cpu;
    cpu_location.socket = assign_number(new_cpu, &CpuLocation::socket, {.socket = true}, later,
                                        locations_, cpu_location);
    cpu_location.die =
        assign_number(new_cpu, &CpuLocation::die, {.die = true}, later, locations_, cpu_location);
    cpu_location.core =
        assign_number(new_cpu, &CpuLocation::core, {.core = true}, later, locations_, cpu_location);
    add(cpu_location);
  }
}

CpuLocation Topology::location_of(Cpu cpu) const {
  const auto found = locations_.find(cpu);
  return found == locations_.end() ? CpuLocation{.cpu = cpu} : found->second;
}

std::size_t Topology::count(const Keys& keys) const {
  std::set<CpuLocation> rows;
  for (const auto& [cpu, cpu_location] : locations_) rows.insert(cpu_location.restricted_to(keys));
  return rows.size();
}

}  // namespace perftally
