#include "host/topology.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/strings.h"
#include "host/cpus.h"
#include "host/pmu.h"
#include "model/numbering.h"

namespace perftally {
namespace {

std::optional<int> read_id(const std::string& path) {
  const auto id = parse_digits(read_attribute(path).value_or(""), 10);
  return id && *id <= INT32_MAX ? std::optional(static_cast<int>(*id)) : std::nullopt;
}

// Old kernels give a set of CPUs only as a mask.
CpuList read_cpus(const std::string& list_path, const std::string& mask_path) {
  if (const auto list = read_attribute(list_path)) return parse_cpu_list(*list);
  return parse_cpu_mask(read_attribute(mask_path).value_or(""));
}

CpuFacts read_facts(const std::string& sysfs, Cpu cpu) {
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
  std::vector<CpuFacts> facts;
  // A CPU that no node lists, as without CONFIG_NUMA, is on node 0.
  for (const Cpu cpu : online_cpus(sysfs))
    facts.emplace_back(read_facts(sysfs, cpu)).node = nodes[cpu];
  return number_places(facts);
}

Die kernel_die_of(const std::string& sysfs, Cpu cpu) {
  return Die{read_facts(sysfs, cpu).die_id.value_or(0)};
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
