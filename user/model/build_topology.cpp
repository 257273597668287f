#include "model/build_topology.h"

#include <algorithm>
#include <set>

namespace perftally {
namespace {

template <class Key>
int rank(const std::set<Key>& keys, const Key& key) {
  return static_cast<int>(std::distance(keys.begin(), keys.find(key)));
}

// Where packages have no ids, as on POWER and s390, their sibling lists still distinguish them.
void number_sockets(const std::vector<CpuInfo>& cpus, std::vector<CpuLocation>& locations) {
  std::set<Cpu> unnamed;
  int first_free = 0;
  for (const CpuInfo& cpu : cpus) {
    if (!cpu.package_id) unnamed.insert(cpu.first_in_package);
    first_free = std::max(first_free, cpu.package_id.value_or(-1) + 1);
  }
  for (std::size_t at = 0; at < cpus.size(); ++at)
    locations[at].socket =
        Socket{cpus[at].package_id.value_or(first_free + rank(unnamed, cpus[at].first_in_package))};
}

// Linux 6.1 numbers each socket's dies from 0, and 6.12 numbers them across sockets. This numbers
// each socket's dies from 0 on both kernels.
void number_dies(const std::vector<CpuInfo>& cpus, std::vector<CpuLocation>& locations) {
  std::map<Socket, std::set<int>> of_socket;
  std::set<int> all;
  std::size_t dies = 0;
  for (std::size_t at = 0; at < cpus.size(); ++at) {
    dies += of_socket[locations[at].socket].insert(cpus[at].die_id.value_or(0)).second ? 1U : 0U;
    all.insert(cpus[at].die_id.value_or(0));
  }
  const bool numbered_globally = of_socket.size() > 1 && all.size() == dies;
  int per_socket = 0;
  for (const auto& [socket, ids] : of_socket)
    per_socket = std::max(per_socket, static_cast<int>(ids.size()));

  for (std::size_t at = 0; at < cpus.size(); ++at) {
    const std::set<int>& ids = of_socket[locations[at].socket];
    int id = cpus[at].die_id.value_or(0);
    // Numbering dies by rank would renumber one whose neighbour is offline.
    const bool regular = *ids.begin() / per_socket == *ids.rbegin() / per_socket;
    if (numbered_globally) id = regular ? id % per_socket : rank(ids, id);
    locations[at].die = Die{id};
  }
}

// A core is a set of sibling threads. Where a die repeats core ids, its cores are numbered by rank.
void number_cores(const std::vector<CpuInfo>& cpus, std::vector<CpuLocation>& locations) {
  const auto identity = [](const CpuInfo& cpu) {
    return cpu.first_in_core == kAnyCpu ? cpu.core_id.value_or(raw(cpu.cpu))
                                        : raw(cpu.first_in_core);
  };
  std::map<CpuLocation, std::set<int>> cores;
  std::map<CpuLocation, std::set<int>> ids;
  for (std::size_t at = 0; at < cpus.size(); ++at) {
    const CpuLocation die = locations[at].restricted_to({.die = true});
    cores[die].insert(identity(cpus[at]));
    ids[die].insert(cpus[at].core_id.value_or(0));
  }
  for (std::size_t at = 0; at < cpus.size(); ++at) {
    const CpuLocation die = locations[at].restricted_to({.die = true});
    const bool usable = ids[die].size() == cores[die].size();
    locations[at].core =
        Core{usable ? cpus[at].core_id.value_or(0) : rank(cores[die], identity(cpus[at]))};
  }
}

}  // namespace

Topology build_topology(const std::vector<CpuInfo>& cpus) {
  std::vector<CpuLocation> locations;
  locations.reserve(cpus.size());
  for (const CpuInfo& cpu : cpus) locations.push_back({.node = cpu.node, .cpu = cpu.cpu});
  number_sockets(cpus, locations);
  number_dies(cpus, locations);
  number_cores(cpus, locations);

  Topology topology;
  for (const CpuLocation& cpu_location : locations) topology.add(cpu_location);
  return topology;
}

}  // namespace perftally
