#include "events/uncore_cpumask.h"

namespace perftally {
namespace {

// sysfs does not say which CPUs an uncore counter covers, so this picks the nearest CPU of the
// cpumask. If a die has several, as with one PMU per L3 cache, it picks the last one whose core
// number is not above that of `cpu`.
std::optional<Cpu> cpumask_cpu_for(Cpu cpu, const CpuList& cpumask, const Topology& topology) {
  if (holds(cpumask, cpu)) return cpu;
  const CpuLocation cpu_location = topology.location_of(cpu);
  for (const Keys& unit : {Keys{.core = true}, Keys{.die = true}, Keys{.socket = true}}) {
    std::optional<Cpu> nearest;
    for (const Cpu owner : cpumask) {
      const CpuLocation other = topology.location_of(owner);
      if (other.restricted_to(unit) == cpu_location.restricted_to(unit) &&
          (!nearest || other.core <= cpu_location.core))
        nearest = owner;
    }
    if (nearest) return nearest;
  }
  return std::nullopt;
}

}  // namespace

void narrow_uncore_cpumasks(Event& event, const Target& target, const Topology& topology) {
  for (PmuPart& part : event.parts) {
    if (!part.has_cpumask || target.named_cpus.empty()) continue;
    CpuList owners;
    for (const Cpu cpu : target.named_cpus)
      if (const auto owner = cpumask_cpu_for(cpu, *part.cpus, topology))
        owners = unite(owners, {*owner});
    part.cpus = owners;
  }
}

}  // namespace perftally
