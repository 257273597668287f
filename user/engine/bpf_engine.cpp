#include "engine/bpf_engine.h"

#include <fmt/core.h>

#include "engine/attach.h"
#include "host/tasks.h"

namespace perftally {
namespace {

std::uint64_t bit(std::size_t event) {
  return std::uint64_t{1} << event;
}

// A program on a tracepoint's event would hide that tracepoint from every other perf user.
Plan without_sampled_tracepoints(Plan plan, const Messages& messages) {
  for (Event& event : plan.events) {
    if (!event.is_tracepoint() || !event.rate) continue;
    messages.warn(fmt::format("{} is counted but not sampled; --engine user samples tracepoints",
                              event.name));
    event.rate.reset();
  }
  return plan;
}

pt_config config_for(const Plan& plan, std::uint64_t inherited) {
  pt_config config{.events = static_cast<std::uint32_t>(plan.events.size()),
                   .all_tasks = !plan.target.is_tasks(),
                   .follow_children = plan.target.follow_children,
                   .per_thread = plan.keys.need_task(),
                   .by_cpu = plan.keys.cpu,
                   .by_comm = plan.keys.comm,
                   .root_namespace = in_root_pid_namespace(),
                   .clock = PT_MAX_EVENTS,
                   .inherited = inherited};
  for (const PlannedGroup& group : plan.groups) {
    for (const std::size_t index : indexes_of(group)) {
      const Event& event = plan.events[index];
      const bool in_kernel = event.modifiers.kernel || !event.modifiers.names_a_mode();
      if (plan.may_multiplex(group))
        config.multiplexed |= bit(index);
      else if (event.is_clock() && !event.modifiers.pinned)
        config.clock = static_cast<std::uint8_t>(index);
      if (in_kernel && event.is_software(PERF_COUNT_SW_CONTEXT_SWITCHES))
        config.switches |= bit(index);
      if (in_kernel && event.is_software(PERF_COUNT_SW_CGROUP_SWITCHES))
        config.cgroup_switches |= bit(index);
      config.sampled_with[group.leader_samples ? group.first : index] |= bit(index);
    }
  }
  if ((config.multiplexed & ~inherited) != 0 && !TallyProgram::can_read_times())
    throw Unavailable("this kernel does not tell BPF how long a hardware counter ran",
                      "count software events only, or use --engine user");
  return config;
}

}  // namespace

BpfEngine::BpfEngine(const EngineSetup& setup, std::uint64_t inherited, std::size_t event_ids)
    : plan_(without_sampled_tracepoints(setup.plan, setup.messages)),
      inherited_(inherited),
      program_({.config = config_for(plan_, inherited),
                .max_threads = plan_.max_threads,
                .max_event_ids = static_cast<std::uint32_t>(event_ids),
                .sampling = plan_.sampling},
               setup.messages),
      wake_fd_(program_.closed_rows().fd()),
      reader_(program_, setup.ledger, plan_.target.cpus, plan_.events.size()) {}

std::span<const OpenGroup> BpfEngine::open_on_cpus(std::span<const std::size_t> events,
                                                   const OpenMode& mode) {
  const std::size_t first = cpu_groups_.size();
  for (const Cpu cpu : plan_.target.cpus) {
    const OpenGroup& group =
        cpu_groups_.emplace_back(OpenGroup::open(plan_, events, mode, kAnyTask, cpu).value());
    if (!mode.sample) continue;
    attach_program(group);
    add_ids(group);
  }
  return std::span(cpu_groups_).subspan(first);
}

void BpfEngine::open_counters(const PlannedGroup& group, const OpenMode& mode) {
  std::vector<std::size_t> events = indexes_of(group);
  std::erase_if(events, [&](std::size_t event) { return is_inherited(event); });
  if (events.empty()) return;
  for (const OpenGroup& counters : open_on_cpus(events, mode))
    for (const OpenGroup::Member& member : counters.members())
      program_.set_counter(member.event, counters.cpu(), member.fd.get());
}

void BpfEngine::attach_program(const OpenGroup& group) {
  for (const OpenGroup::Member& member : group.members())
    if (plan_.events[member.event].rate) program_.attach_to_sampler(member.fd.get());
}

void BpfEngine::add_ids(const OpenGroup& group) {
  for (const OpenGroup::Member& member : group.members())
    program_.add_event_id(member.id, member.event);
}

void BpfEngine::mark_targets() {
  const Target& target = plan_.target;
  if (target.is_command()) program_.set_launched(target.tasks.front());

  // The hook marks the children of marked threads. Those that an unmarked one started meanwhile
  // turn up in the next pass. So may a child that is listed just before the hook sees it, without
  // end.
  constexpr int kMostPasses = 20;
  bool news = true;
  for (int pass = 0; news && pass < kMostPasses; ++pass) {
    news = false;
    for (const Tid tid : target_threads(target)) news |= program_.mark_target(tid);
  }
}

void BpfEngine::start() {
  for (const OpenGroup& group : cpu_groups_) group.enable();
  for (const Cpu cpu : plan_.target.cpus) program_.ask(cpu, PT_START);
}

void BpfEngine::stop() {
  for (const Cpu cpu : plan_.target.cpus) program_.ask(cpu, PT_STOP);
  for (const OpenGroup& group : cpu_groups_) group.disable();
}

}  // namespace perftally
