#include "model/topology.h"

#include <set>

namespace perftally {
namespace {

// Gives the new CPU the number that the known CPUs in the same socket, die or core (`unit`) have.
// If there are none, it gets the first free number, starting from its own.
template <class Id>
void assign_number(CpuLocation& new_cpu, Id CpuLocation::*field, const Keys& unit,
                   const Topology& later, const std::map<Cpu, CpuLocation>& known) {
  const CpuLocation own_unit = later.location_of(new_cpu.cpu).restricted_to(unit);
  std::set<CpuLocation> taken;
  for (const auto& [cpu, cpu_location] : known) {
    if (later.location_of(cpu).restricted_to(unit) == own_unit) {
      new_cpu.*field = cpu_location.*field;
      return;
    }
    if (later.locations().contains(cpu)) taken.insert(cpu_location.restricted_to(unit));
  }
  while (taken.contains(new_cpu.restricted_to(unit))) new_cpu.*field = Id{raw(new_cpu.*field) + 1};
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
  for (auto [cpu, new_cpu] : later.locations_) {
    if (locations_.contains(cpu)) continue;
    assign_number(new_cpu, &CpuLocation::socket, {.socket = true}, later, locations_);
    assign_number(new_cpu, &CpuLocation::die, {.die = true}, later, locations_);
    assign_number(new_cpu, &CpuLocation::core, {.core = true}, later, locations_);
    add(new_cpu);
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
