// Where each CPU sits in the machine.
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

  // Only the fields that tell apart the rows under these keys.
  Place under(const Keys& keys) const;
};

class Topology {
 public:
  void add(const Place& place) { places_.emplace(place.cpu, place); }
  // Takes in the CPUs that are new in a later reading. Each joins the die and the core of the known
  // CPUs that it shares them with there, since numbers can shift as CPUs come and go.
  void learn(const Topology& later);

  const std::map<Cpu, Place>& places() const { return places_; }
  // For a CPU that is not known, all but `cpu` is -1.
  Place place_of(Cpu cpu) const;
  // How many rows these keys would give.
  std::size_t count(const Keys& keys) const;

 private:
  std::map<Cpu, Place> places_;
};

}  // namespace perftally
