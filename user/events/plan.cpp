#include "events/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "events/resolve.h"
#include "perftally/abi.h"

namespace perftally {
namespace {

std::string default_events(const Request& request) {
  if (request.sampling) return "{cpu-clock,page-faults,context-switches}:S,{cycles,instructions}:S";
  return fmt::format(
      "{},context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses",
      request.target.is_tasks() ? "task-clock" : "cpu-clock");
}

void check_package_event(const Event& event, const Request& request) {
  if (event.cpumask && (request.target.is_tasks() || request.keys.need_task() || request.sampling))
    throw Error(fmt::format("{} counts for a whole package, not for a task", event.name),
                "count it with `perftally stat -a`, as a total or --by cpu");
}

SampleRate rate_of(const Event& event, const Request& request) {
  if (event.rate) return *event.rate;
  if (request.rate) return *request.rate;
  if (event.is_tracepoint()) return {SampleRate::Kind::kPeriod, 1};
  return {SampleRate::Kind::kFrequency, kDefaultFrequency};
}

}  // namespace

std::string_view engine_name(EngineKind engine) {
  if (engine == EngineKind::kInherit) return "inherit";
  return engine == EngineKind::kPercpu ? "percpu" : "user";
}

const PlannedGroup& Plan::group_of(std::size_t event) const {
  return *std::find_if(groups.begin(), groups.end(),
                       [&](const PlannedGroup& group) { return event < group.end(); });
}

bool Plan::may_multiplex(const PlannedGroup& group) const {
  for (std::size_t event = group.first; event < group.end(); ++event)
    if (events[event].needs_pmu()) return true;
  return false;
}

CpuList Plan::cpus_of(const PlannedGroup& group) const {
  CpuList cpus = target.cpus;
  for (std::size_t event = group.first; event < group.end(); ++event)
    if (const auto& cpumask = events[event].cpumask) cpus = intersect(cpus, *cpumask);
  return cpus;
}

std::vector<EventGroup> requested_events(const Request& request) {
  std::vector<EventGroup> groups;
  std::size_t count = 0;
  for (const std::string& text :
       request.events.empty() ? std::vector{default_events(request)} : request.events) {
    for (EventGroup& group : resolve_events(text, request.sysfs)) {
      for (const Event& event : group.events) check_package_event(event, request);
      count += group.events.size();
      groups.push_back(std::move(group));
    }
  }
  if (count > PT_MAX_EVENTS)
    throw Error(fmt::format("a run counts at most {} events, and this one has {}",
                            int{PT_MAX_EVENTS}, count),
                "spread them over several runs");
  return groups;
}

Target planned_target(const Request& request) {
  Target target = request.target;
  const CpuList online = online_cpus(request.sysfs);
  for (const Cpu cpu : target.cpus)
    if (!std::binary_search(online.begin(), online.end(), cpu))
      throw Error(fmt::format("CPU {} is not online", raw(cpu)),
                  "the online CPUs are " + format_cpu_list(online));
  if (target.cpus.empty()) target.cpus = online;

  std::sort(target.tasks.begin(), target.tasks.end());
  target.tasks.erase(std::unique(target.tasks.begin(), target.tasks.end()), target.tasks.end());
  return target;
}

Plan make_plan(const Request& request, const std::vector<EventGroup>& groups) {
  Plan plan{.target = planned_target(request),
            .online_cpus = online_cpus(request.sysfs),
            .keys = request.keys,
            .sampling = request.sampling,
            .max_threads = request.max_threads};
  for (const EventGroup& group : groups) {
    const std::size_t first = plan.events.size();
    for (Event event : group.events) {
      const bool samples =
          request.sampling && (plan.events.size() == first || !group.leader_samples);
      event.rate = samples ? std::optional(rate_of(event, request)) : std::nullopt;
      plan.events.push_back(std::move(event));
    }
    plan.groups.push_back({first, group.events.size(), group.leader_samples});
  }
  return plan;
}

}  // namespace perftally
