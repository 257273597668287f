#include "events/layout.h"

#include <map>

namespace perftally {
namespace {

Opening opening_of(const Event& event, const PmuPart& part, const CpuList& cpus, bool of_tasks) {
  Opening opening{.event = event.name,
                  .pmu = part.pmu,
                  .type = part.type,
                  .config = part.config,
                  .cpus = part.cpus_among(cpus),
                  .of_tasks = of_tasks,
                  .unit = event.unit,
                  .scale = event.scale,
                  .per_package = event.per_package,
                  .snapshot = event.snapshot};
  if (!event.rate) return opening;
  const bool fixed = event.rate->kind == SampleRate::Kind::kPeriod;
  (fixed ? opening.period : opening.frequency) = event.rate->value;
  opening.precise = event.modifiers.most_precise ? kMostPrecise : event.modifiers.precise;
  return opening;
}

}  // namespace

std::vector<BoxGroup> box_groups(const Plan& plan) {
  std::vector<BoxGroup> groups;
  for (const PlannedGroup& group : plan.uncore_groups) {
    std::map<std::string_view, std::vector<EventPart>> by_box;
    for (std::size_t index = group.first; index < group.end(); ++index)
      for (const PmuPart& part : plan.uncore[index].parts)
        by_box[part.pmu].push_back({index, &plan.uncore[index], &part});
    for (const auto& [box, members] : by_box)
      for (const Cpu cpu : members.front().part->cpus_among(plan.target.cpus))
        groups.push_back({cpu, members});
  }
  return groups;
}

std::vector<Opening> list_openings(const Plan& plan) {
  std::vector<Opening> openings;
  const bool of_tasks = plan.target.is_tasks();
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const Event& event = plan.events[index];
    const CpuList cpus = plan.cpus_of(plan.group_of(index));
    for (const PmuPart& part : event.parts) {
      if (event.rate && part.leader_config)
        openings.push_back(opening_of({.name = "mem-loads-aux"}, part.leader(), cpus, of_tasks));
      openings.push_back(opening_of(event, part, cpus, of_tasks));
    }
  }
  for (const Event& event : plan.uncore)
    for (const PmuPart& part : event.parts)
      openings.push_back(opening_of(event, part, plan.target.cpus, false));

  if (!plan.target.cpus.empty())
    std::erase_if(openings, [](const Opening& opening) { return opening.cpus.empty(); });
  return openings;
}

}  // namespace perftally
