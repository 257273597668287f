#include "engine/uncore/uncore_counters.h"

#include <map>
#include <tuple>

#include "base/wide.h"

namespace perftally {
namespace {

std::uint64_t advance_value(std::uint64_t& last, std::uint64_t now) {
  const std::uint64_t delta = saturating_sub(now, last);
  last += delta;
  return delta;
}

}  // namespace

std::size_t UncoreCounters::descriptors(const Plan& plan) {
  std::size_t count = 0;
  for (const UncorePmuGroup& group : uncore_pmu_groups(plan)) count += group.members.size();
  return count;
}

UncoreCounters::UncoreCounters(const Plan& plan, const Topology& topology)
    : events_(plan.uncore.size()) {
  // Each key is one hardware counter, and its value lists the CPUs that read it.
  using Config = decltype(PmuPart::config);
  std::map<std::tuple<std::size_t, std::string_view, Config, CpuLocation>, std::vector<Counter>>
      views;
  for (const UncorePmuGroup& group : uncore_pmu_groups(plan)) {
    const CpuLocation cpu_location = topology.location_of(group.cpu);
    for (std::size_t member = 0; member < group.members.size(); ++member) {
      const auto& [index, event, part] = group.members[member];
      const CpuLocation scope =
          event->per_package ? cpu_location.restricted_to({.die = true}) : cpu_location;
      views[{index, part->pmu, part->config, scope}].push_back({.event = index,
                                                                .cpu_location = cpu_location,
                                                                .is_gauge = event->snapshot,
                                                                .group = groups_.size(),
                                                                .member = member});
    }
    groups_.push_back(OpenGroup::open(group.members, {}, kAnyTask, group.cpu).value());
  }
  for (auto& [key, counter_views] : views) {
    for (Counter& counter : counter_views) {
      counter.is_shared = counter_views.size() > 1;
      counter.is_last_view = &counter == &counter_views.back();
      counters_.push_back(counter);
    }
  }
}

int UncoreCounters::fd_of(const Counter& counter) const {
  return groups_[counter.group].members()[counter.member].fd.get();
}

CpuList UncoreCounters::cpus() const {
  CpuList cpus;
  for (const OpenGroup& group : groups_)
    if (!holds(cpus, group.cpu())) cpus = unite(cpus, {group.cpu()});
  return cpus;
}

std::vector<Tally> UncoreCounters::peek() {
  for (OpenGroup& group : groups_) std::ignore = group.read();
  std::vector<Tally> counts;
  counts.reserve(counters_.size());
  for (const Counter& counter : counters_)
    counts.push_back(groups_[counter.group].last_reading()[counter.member]);
  return counts;
}

void UncoreCounters::enable() const {
  for (const OpenGroup& group : groups_) group.enable();
}

Tally UncoreCounters::advance(Counter& counter) {
  const Tally& now = groups_[counter.group].last_reading()[counter.member];
  Tally delta{advance_value(counter.taken.count, now.count),
              advance_value(counter.taken.enabled_ns, now.enabled_ns),
              advance_value(counter.taken.running_ns, now.running_ns)};
  if (counter.is_gauge) delta.count = delta.running_ns > 0 ? now.count : 0;
  return scale_uncore_delta(delta, counter.is_gauge);
}

UncoreDeltas UncoreCounters::read(bool with_gauges) {
  UncoreDeltas deltas{.totals = std::vector<Tally>(events_)};
  for (OpenGroup& group : groups_)
    if (!group.read()) ++deltas.failed_reads;

  std::optional<UncoreDeltas::Row> chosen;
  for (Counter& counter : counters_) {
    if (counter.is_gauge && !with_gauges) continue;
    const Tally delta = advance(counter);
    if (!chosen || pt_ran_longer(delta.running_ns, chosen->tally.running_ns) != 0)
      chosen = {counter.event, counter.cpu_location, delta};
    if (!counter.is_last_view) continue;
    deltas.totals[counter.event] += chosen->tally;
    deltas.rows.push_back(*std::exchange(chosen, std::nullopt));
  }
  return deltas;
}

Tally scale_uncore_delta(Tally delta, bool is_gauge) {
  delta = with_own_scaling(delta);
  if (is_gauge) delta.estimate = delta.count;
  return delta;
}

}  // namespace perftally
