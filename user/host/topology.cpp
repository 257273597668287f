#include "host/topology.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/strings.h"
#include "host/cpus.h"
#include "model/build_topology.h"

namespace perftally {
namespace {

std::optional<int> read_id(const std::string& path) {
  const auto id = parse_digits(read_sysfs_attribute(path).value_or(""), 10);
  return id && *id <= INT32_MAX ? std::optional(static_cast<int>(*id)) : std::nullopt;
}

// Old kernels give a set of CPUs only as a mask.
CpuList read_cpus(const std::string& list_path, const std::string& mask_path) {
  if (const auto list = read_sysfs_attribute(list_path)) return parse_cpu_list(*list);
  return parse_cpu_mask(read_sysfs_attribute(mask_path).value_or(""));
}

CpuInfo read_cpu_info(const std::string& sysfs, Cpu cpu) {
  const std::string directory =
      fmt::format("{}/devices/system/cpu/cpu{}/topology/", sysfs, raw(cpu));
  const auto first_sibling = [&](const std::string& name, Cpu otherwise) {
    const CpuList siblings = read_cpus(directory + name + "_list", directory + name);
    return siblings.empty() ? otherwise : siblings.front();
  };
  const auto package_id = read_id(directory + "physical_package_id");
  return {.cpu = cpu,
          .package_id = package_id,
          .die_id = read_id(directory + "die_id"),
          .core_id = read_id(directory + "core_id"),
          .first_in_package = package_id ? Cpu{0} : first_sibling("core_siblings", Cpu{0}),
          .first_in_core = first_sibling("thread_siblings", kAnyCpu)};
}

std::map<Cpu, Node> read_nodes(const std::string& sysfs) {
  const std::string directory = sysfs + "/devices/system/node/";
  std::map<Cpu, Node> nodes;
  for (const std::string& name : list_directory(directory))
    if (const auto number = number_after(name, "node"))
      for (const Cpu cpu : read_cpus(directory + name + "/cpulist", directory + name + "/cpumap"))
        nodes.emplace(cpu, Node{static_cast<int>(*number)});
  return nodes;
}

}  // namespace

Topology read_topology(const std::string& sysfs) {
  std::map<Cpu, Node> nodes = read_nodes(sysfs);
  std::vector<CpuInfo> infos;
  // A CPU that no node lists, as without CONFIG_NUMA, is on node 0.
  for (const Cpu cpu : online_cpus(sysfs))
    infos.emplace_back(read_cpu_info(sysfs, cpu)).node = nodes[cpu];
  return build_topology(infos);
}

Die kernel_die_of(const std::string& sysfs, Cpu cpu) {
  return Die{read_cpu_info(sysfs, cpu).die_id.value_or(0)};
}

}  // namespace perftally
