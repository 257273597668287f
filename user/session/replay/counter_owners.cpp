#include "session/replay/counter_owners.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace perftally {

// A cpumask has one CPU for each core, die or socket, or one for the whole machine.
std::optional<Cpu> CounterOwners::owner_in_cpumask(const FileEvent& event, Cpu cpu) const {
  const PerfDataInfo& file_info = recording_.file_info();
  if (!event.cpus || event.cpus->empty() || file_info.cpus.size() < 2) return cpu;
  const CpuList& cpumask = *event.cpus;
  if (std::ranges::find(cpumask, cpu) != cpumask.end()) return cpu;

  for (const Keys& scope : {Keys{.core = true}, Keys{.die = true}, Keys{.socket = true}, Keys{}}) {
    const CpuLocation cpu_location = topology_->location_of(cpu).restricted_to(scope);
    const auto shares = [&](Cpu other) {
      return topology_->location_of(other).restricted_to(scope) == cpu_location;
    };
    const auto owners = std::ranges::count_if(cpumask, shares);
    if (owners == 1) return *std::ranges::find_if(cpumask, shares);
    if (owners > 1) break;
  }
  return std::nullopt;
}

// The driver sets .per-pkg, so this machine's sysfs can answer for any machine with the same PMU.
// If this machine lacks the PMU, each CPU's reading counts.
bool CounterOwners::is_per_package(const FileEvent& event) {
  if (event.attr.type < PERF_TYPE_MAX) return false;
  const std::string name = recording_.file_info().name_of(event);
  const std::vector<std::string_view> words = split(name, "/,: ");
  if (words.empty()) return false;
  const bool names_pmu = name.find('/') != name.npos && words.size() > 1;

  constexpr std::array<std::string_view, 3> kPackagePmus{"power", "cstate_pkg", "intel_cqm"};
  if (names_pmu && !event.cpus &&
      (words[0].starts_with("uncore_") ||
       std::ranges::find(kPackagePmus, words[0]) != kPackagePmus.end()))
    return true;

  if (!local_pmus_) local_pmus_ = Pmu::all(sysfs_root());
  return std::ranges::any_of(*local_pmus_, [&](const Pmu& pmu) {
    if (names_pmu ? !pmu.matches_pattern(words[0]) : pmu.type() != event.attr.type) return false;
    const std::optional<PmuAlias> alias = pmu.alias(words[names_pmu ? 1 : 0]);
    return alias && alias->per_package;
  });
}

std::optional<Cpu> CounterOwners::find_owner(const FileEvent& event, Cpu cpu) {
  if (!topology_) topology_ = recording_.file_info().topology();
  const std::optional<Cpu> owner = owner_in_cpumask(event, cpu);
  if (!owner || !topology_->locations().contains(*owner) || !is_per_package(event)) return owner;
  return die_owners_.emplace(topology_->location_of(*owner).restricted_to({.die = true}), *owner)
      .first->second;
}

Cpu CounterOwners::owner_of(std::size_t event, const StatRecord& stat) {
  const PerfDataInfo& file_info = recording_.file_info();
  if (stat.cpu == kAnyCpu || !file_info.events[event].needs_pmu()) return stat.cpu;
  const auto [known, is_new] = owners_.try_emplace({event, stat.cpu});
  if (is_new) known->second = find_owner(file_info.events[event], stat.cpu);
  if (!known->second && stat.reading.ran())
    throw Error(fmt::format("{} does not say which CPUs read the same counter of {}, so its counts "
                            "cannot be added up",
                            recording_.name(), file_info.name_of(file_info.events[event])),
                "record it with -a in place of -C");
  return known->second.value_or(stat.cpu);
}

}  // namespace perftally
