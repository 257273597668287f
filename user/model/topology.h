// The socket, die, core and NUMA node of each CPU. The ledger uses them for rows by those keys.
#pragma once

#include <compare>
#include <map>

#include "base/ids.h"
#include "model/keys.h"

namespace perftally {

// A field that is not known, or not asked for, is -1.
struct Place {
  Socket socket{-1};
  Die die{-1};    // within the socket
  Core core{-1};  // within the die
  Node node{-1};
  Cpu cpu = kAnyCpu;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang 14 takes the comparison with 0 for a pointer
  auto operator<=>(const Place&) const = default;

  // Returns a copy with only the fields that these keys group by.
  Place under(const Keys& keys) const;
};

class Topology {
 public:
  void add(const Place& place) { places_.emplace(place.cpu, place); }
  // Adds the CPUs that are new in a later reading. Numbers can shift as CPUs come and go, so a new
  // CPU takes the socket, die and core numbers of the known CPUs that are its siblings in `later`.
  void learn(const Topology& later);

  const std::map<Cpu, Place>& places() const { return places_; }
  // For an unknown CPU, every field but `cpu` is -1.
  Place place_of(Cpu cpu) const;
  // How many rows these keys would give.
  std::size_t count(const Keys& keys) const;

 private:
  std::map<Cpu, Place> places_;
};

}  // namespace perftally
