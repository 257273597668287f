#include "model/topology.h"

#include <algorithm>
#include <set>

namespace perftally {
namespace {

// Returns the number that the known CPUs in the same socket, die or core (`unit`) have. If there
// are none, returns the first free number, starting from the new CPU's own.
template <class Id>
Id number_of(const Place& newcomer, Id Place::*field, const Keys& unit, const Topology& later,
             const std::map<Cpu, Place>& known, Place placed) {
  std::set<Place> taken;
  for (const auto& [cpu, place] : known) {
    if (later.place_of(cpu).under(unit) == newcomer.under(unit)) return place.*field;
    if (later.places().contains(cpu)) taken.insert(place.under(unit));
  }
  while (taken.contains(placed.under(unit))) placed.*field = Id{raw(placed.*field) + 1};
  return placed.*field;
}

}  // namespace

Place Place::under(const Keys& keys) const {
  Place part;
  if (keys.show_socket()) part.socket = socket;
  if (keys.show_die()) part.die = die;
  if (keys.core) part.core = core;
  if (keys.node) part.node = node;
  if (keys.cpu) part.cpu = cpu;
  return part;
}

void Topology::learn(const Topology& later) {
  for (const auto& [cpu, newcomer] : later.places_) {
    if (places_.contains(cpu)) continue;
    Place place = newcomer;
    place.socket = number_of(newcomer, &Place::socket, {.socket = true}, later, places_, place);
    place.die = number_of(newcomer, &Place::die, {.die = true}, later, places_, place);
    place.core = number_of(newcomer, &Place::core, {.core = true}, later, places_, place);
    add(place);
  }
}

Place Topology::place_of(Cpu cpu) const {
  const auto found = places_.find(cpu);
  return found == places_.end() ? Place{.cpu = cpu} : found->second;
}

std::size_t Topology::count(const Keys& keys) const {
  std::set<Place> rows;
  for (const auto& [cpu, place] : places_) rows.insert(place.under(keys));
  return rows.size();
}

}  // namespace perftally
