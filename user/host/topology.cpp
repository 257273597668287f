#include "host/topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/strings.h"
#include "host/cpus.h"
#include "host/pmu.h"

namespace perftally {
namespace {

// What sysfs says of one CPU. An id that is negative there is empty here.
struct Facts {
  Cpu cpu;
  std::optional<int> package_id;
  std::optional<int> die_id;
  std::optional<int> core_id;
  // The first of the CPUs that share its package, and its core.
  Cpu package_head;
  Cpu core_head;
};

std::optional<int> read_id(const std::string& path) {
  const auto id = parse_digits(read_attribute(path).value_or(""), 10);
  return id && *id <= INT32_MAX ? std::optional(static_cast<int>(*id)) : std::nullopt;
}

// Old kernels give a set of CPUs only as a mask.
CpuList read_cpus(const std::string& list_path, const std::string& mask_path) {
  if (const auto list = read_attribute(list_path)) return parse_cpu_list(*list);
  return parse_cpu_mask(read_attribute(mask_path).value_or(""));
}

Facts read_facts(const std::string& sysfs, Cpu cpu) {
  const std::string folder = fmt::format("{}/devices/system/cpu/cpu{}/topology/", sysfs, raw(cpu));
  const auto head = [&](const std::string& name, Cpu otherwise) {
    const CpuList siblings = read_cpus(folder + name + "_list", folder + name);
    return siblings.empty() ? otherwise : siblings.front();
  };
  const auto package_id = read_id(folder + "physical_package_id");
  return {.cpu = cpu,
          .package_id = package_id,
          .die_id = read_id(folder + "die_id"),
          .core_id = read_id(folder + "core_id"),
          .package_head = package_id ? Cpu{0} : head("core_siblings", Cpu{0}),
          .core_head = head("thread_siblings", kAnyCpu)};
}

template <class Key>
int rank(const std::set<Key>& keys, const Key& key) {
  return static_cast<int>(std::distance(keys.begin(), keys.find(key)));
}

// Where packages have no ids, as on POWER and s390, the sibling lists still tell them apart.
void number_sockets(const std::vector<Facts>& facts, std::vector<Place>& places) {
  std::set<Cpu> unnamed;
  int first_free = 0;
  for (const Facts& cpu : facts) {
    if (!cpu.package_id) unnamed.insert(cpu.package_head);
    first_free = std::max(first_free, cpu.package_id.value_or(-1) + 1);
  }
  for (std::size_t at = 0; at < facts.size(); ++at)
    places[at].socket =
        Socket{facts[at].package_id.value_or(first_free + rank(unnamed, facts[at].package_head))};
}

// Linux 6.1 starts each socket's dies at 0, and 6.12 numbers them through. Both give the first.
void number_dies(const std::vector<Facts>& facts, std::vector<Place>& places) {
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
    // Counting them off would rename a die whose neighbour is offline.
    const bool regular = *ids.begin() / per_socket == *ids.rbegin() / per_socket;
    if (numbered_through) id = regular ? id % per_socket : rank(ids, id);
    places[at].die = Die{id};
  }
}

// A core is a set of sibling threads. Where a die repeats core ids, its cores are counted off.
void number_cores(const std::vector<Facts>& facts, std::vector<Place>& places) {
  const auto identity = [](const Facts& cpu) {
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

std::map<Cpu, Node> read_nodes(const std::string& sysfs) {
  const std::string folder = sysfs + "/devices/system/node/";
  std::map<Cpu, Node> nodes;
  for (const std::string& name : list_folder(folder))
    if (const auto number = number_after(name, "node"))
      for (const Cpu cpu : read_cpus(folder + name + "/cpulist", folder + name + "/cpumap"))
        nodes.emplace(cpu, Node{static_cast<int>(*number)});
  return nodes;
}

}  // namespace

Topology read_topology(const std::string& sysfs) {
  std::map<Cpu, Node> nodes = read_nodes(sysfs);
  std::vector<Facts> facts;
  std::vector<Place> places;
  for (const Cpu cpu : online_cpus(sysfs)) {
    facts.push_back(read_facts(sysfs, cpu));
    // A CPU that no node lists, as without CONFIG_NUMA, is on node 0.
    places.push_back({.node = nodes[cpu], .cpu = cpu});
  }
  number_sockets(facts, places);
  number_dies(facts, places);
  number_cores(facts, places);

  Topology topology;
  for (const Place& place : places) topology.add(place);
  return topology;
}

Machine read_machine(const std::string& sysfs) {
  Machine machine{.topology = read_topology(sysfs)};
  for (const Pmu& pmu : Pmu::all(sysfs)) {
    const auto cpus = pmu.is_core() ? pmu.cpus().value_or(online_cpus(sysfs)) : pmu.cpumask();
    if (!cpus) continue;
    const std::string name(pmu.is_core() ? pmu.name() : pmu_family(pmu.name()));
    if (machine.pmus.empty() || machine.pmus.back().name != name)
      machine.pmus.push_back({.name = name, .is_core = pmu.is_core()});
    PmuFamily& family = machine.pmus.back();
    ++family.boxes;
    family.cpus = unite(family.cpus, *cpus);
  }
  return machine;
}

}  // namespace perftally
