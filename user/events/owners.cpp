#include "events/owners.h"

namespace perftally {
namespace {

// sysfs does not say which CPUs an uncore counter covers, so this picks the nearest CPU of the
// cpumask. If a die has several, as with one PMU per L3 cache, it picks the last one whose core
// number is not above that of `cpu`.
std::optional<Cpu> owner_of(Cpu cpu, const CpuList& cpumask, const Topology& topology) {
  if (holds(cpumask, cpu)) return cpu;
  const Place place = topology.place_of(cpu);
  for (const Keys& unit : {Keys{.core = true}, Keys{.die = true}, Keys{.socket = true}}) {
    std::optional<Cpu> nearest;
    for (const Cpu owner : cpumask) {
      const Place other = topology.place_of(owner);
      if (other.under(unit) == place.under(unit) && (!nearest || other.core <= place.core))
        nearest = owner;
    }
    if (nearest) return nearest;
  }
  return std::nullopt;
}

}  // namespace

void narrow_boxes(Event& event, const Target& target, const Topology& topology) {
  for (PmuPart& part : event.parts) {
    if (!part.is_box || target.named_cpus.empty()) continue;
    CpuList owners;
    for (const Cpu cpu : target.named_cpus)
      if (const auto owner = owner_of(cpu, *part.cpus, topology)) owners = unite(owners, {*owner});
    part.cpus = owners;
  }
}

}  // namespace perftally
