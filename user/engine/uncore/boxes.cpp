#include "engine/uncore/boxes.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace perftally {
namespace {

std::uint64_t advance_value(std::uint64_t& last, std::uint64_t now) {
  const std::uint64_t gain = now - std::min(now, last);
  last += gain;
  return gain;
}

}  // namespace

std::size_t Boxes::descriptors(const Plan& plan) {
  std::size_t count = 0;
  for (const BoxGroup& group : box_groups(plan)) count += group.members.size();
  return count;
}

Boxes::Boxes(const Plan& plan, const Topology& topology) : events_(plan.uncore.size()) {
  // Each key is one hardware counter, and its value lists the CPUs that read it.
  using Config = decltype(PmuPart::config);
  std::map<std::tuple<std::size_t, std::string_view, Config, Place>, std::vector<Counter>> views;
  for (const BoxGroup& group : box_groups(plan)) {
    const Place place = topology.place_of(group.cpu);
    for (std::size_t member = 0; member < group.members.size(); ++member) {
      const auto& [index, event, part] = group.members[member];
      const Place reach = event->per_package ? place.under({.die = true}) : place;
      views[{index, part->pmu, part->config, reach}].push_back({.event = index,
                                                                .place = place,
                                                                .is_level = event->snapshot,
                                                                .group = groups_.size(),
                                                                .member = member});
    }
    groups_.push_back(OpenGroup::open(group.members, {}, kAnyTask, group.cpu).value());
  }
  for (auto& [key, sharers] : views) {
    for (Counter& counter : sharers) {
      counter.is_shared = sharers.size() > 1;
      counter.ends_sharers = &counter == &sharers.back();
      counters_.push_back(counter);
    }
  }
}

int Boxes::fd_of(const Counter& counter) const {
  return groups_[counter.group].members()[counter.member].fd.get();
}

CpuList Boxes::cpus() const {
  CpuList cpus;
  for (const OpenGroup& group : groups_)
    if (!holds(cpus, group.cpu())) cpus = unite(cpus, {group.cpu()});
  return cpus;
}

std::vector<Tally> Boxes::peek() {
  for (OpenGroup& group : groups_) std::ignore = group.read();
  std::vector<Tally> counts;
  counts.reserve(counters_.size());
  for (const Counter& counter : counters_)
    counts.push_back(groups_[counter.group].last_reading()[counter.member]);
  return counts;
}

void Boxes::enable() const {
  for (const OpenGroup& group : groups_) group.enable();
}

Tally Boxes::advance(Counter& counter) {
  const Tally& now = groups_[counter.group].last_reading()[counter.member];
  Tally gain{advance_value(counter.taken.count, now.count),
             advance_value(counter.taken.enabled_ns, now.enabled_ns),
             advance_value(counter.taken.running_ns, now.running_ns)};
  if (counter.is_level) gain.count = gain.running_ns > 0 ? now.count : 0;
  return box_gain(gain, counter.is_level);
}

UncoreGains Boxes::read(bool with_levels) {
  UncoreGains gains{.totals = std::vector<Tally>(events_)};
  for (OpenGroup& group : groups_)
    if (!group.read()) ++gains.failed_reads;

  std::optional<UncoreGains::Row> chosen;
  for (Counter& counter : counters_) {
    if (counter.is_level && !with_levels) continue;
    const Tally gain = advance(counter);
    if (!chosen || pt_ran_longer(gain.running_ns, chosen->tally.running_ns) != 0)
      chosen = {counter.event, counter.place, gain};
    if (!counter.ends_sharers) continue;
    gains.totals[counter.event] += chosen->tally;
    gains.rows.push_back(*std::exchange(chosen, std::nullopt));
  }
  return gains;
}

Tally box_gain(Tally gain, bool is_level) {
  gain = scaled_alone(gain);
  if (is_level) gain.estimate = gain.count;
  return gain;
}

}  // namespace perftally
