#include "commands/doctor/machine.h"

#include "host/pmu.h"
#include "host/topology.h"

namespace perftally {

Machine read_machine(const std::string& sysfs) {
  Machine machine{.topology = read_topology(sysfs)};
  for (const Pmu& pmu : Pmu::all(sysfs)) {
    const auto cpus = pmu.is_core() ? pmu.cpus().value_or(online_cpus(sysfs)) : pmu.cpumask();
    if (!cpus) continue;
    const std::string name(pmu.is_core() ? pmu.name() : pmu_family(pmu.name()));
    if (machine.pmus.empty() || machine.pmus.back().name != name)
      machine.pmus.push_back({.name = name, .is_core = pmu.is_core()});
    PmuFamily& family = machine.pmus.back();
    ++family.instances;
    family.cpus = unite(family.cpus, *cpus);
  }
  return machine;
}

}  // namespace perftally
