#include "model/numbering.h"

#include <algorithm>
#include <set>

namespace perftally {
namespace {

template <class Key>
int rank(const std::set<Key>& keys, const Key& key) {
  return static_cast<int>(std::distance(keys.begin(), keys.find(key)));
}

// Where packages have no ids, as on POWER and s390, their sibling lists still distinguish them.
void number_sockets(const std::vector<CpuFacts>& facts, std::vector<Place>& places) {
  std::set<Cpu> unnamed;
  int first_free = 0;
  for (const CpuFacts& cpu : facts) {
    if (!cpu.package_id) unnamed.insert(cpu.package_head);
    first_free = std::max(first_free, cpu.package_id.value_or(-1) + 1);
  }
  for (std::size_t at = 0; at < facts.size(); ++at)
    places[at].socket =
        Socket{facts[at].package_id.value_or(first_free + rank(unnamed, facts[at].package_head))};
}

// Linux 6.1 numbers each socket's dies from 0, and 6.12 numbers them across sockets. This gives the
// first numbering on both.
void number_dies(const std::vector<CpuFacts>& facts, std::vector<Place>& places) {
  std::map<Socket, std::set<int>> of_socket;
  std::set<int> all;
  std::size_t dies = 0;
  for (std::size_t at = 0; at < facts.size(); ++at) {
    dies += of_socket[places[at].socket].insert(facts[at].die_id.value_or(0)).second ? 1U : 0U;
    all.insert(facts[at].die_id.value_or(0));
  }
  const bool numbered_through = of_socket.size() > 1 && all.size() == dies;
  int per_socket = 0;
  for (const auto& [socket, ids] : of_socket)
    per_socket = std::max(per_socket, static_cast<int>(ids.size()));

  for (std::size_t at = 0; at < facts.size(); ++at) {
    const std::set<int>& ids = of_socket[places[at].socket];
    int id = facts[at].die_id.value_or(0);
    // Numbering dies by rank would renumber one whose neighbour is offline.
    const bool regular = *ids.begin() / per_socket == *ids.rbegin() / per_socket;
    if (numbered_through) id = regular ? id % per_socket : rank(ids, id);
    places[at].die = Die{id};
  }
}

// A core is a set of sibling threads. Where a die repeats core ids, its cores are numbered by rank.
void number_cores(const std::vector<CpuFacts>& facts, std::vector<Place>& places) {
  const auto identity = [](const CpuFacts& cpu) {
    return cpu.core_head == kAnyCpu ? cpu.core_id.value_or(raw(cpu.cpu)) : raw(cpu.core_head);
  };
  std::map<Place, std::set<int>> cores;
  std::map<Place, std::set<int>> ids;
  for (std::size_t at = 0; at < facts.size(); ++at) {
    const Place die = places[at].under({.die = true});
    cores[die].insert(identity(facts[at]));
    ids[die].insert(facts[at].core_id.value_or(0));
  }
  for (std::size_t at = 0; at < facts.size(); ++at) {
    const Place die = places[at].under({.die = true});
    const bool usable = ids[die].size() == cores[die].size();
    places[at].core =
        Core{usable ? facts[at].core_id.value_or(0) : rank(cores[die], identity(facts[at]))};
  }
}

}  // namespace

Topology number_places(const std::vector<CpuFacts>& facts) {
  std::vector<Place> places;
  places.reserve(facts.size());
  for (const CpuFacts& cpu : facts) places.push_back({.node = cpu.node, .cpu = cpu.cpu});
  number_sockets(facts, places);
  number_dies(facts, places);
  number_cores(facts, places);

  Topology topology;
  for (const Place& place : places) topology.add(place);
  return topology;
}

}  // namespace perftally
