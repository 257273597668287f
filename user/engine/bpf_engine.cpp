#include "engine/bpf_engine.h"

#include <fmt/core.h>
#include <sched.h>

#include "engine/attach.h"
#include "engine/probes.h"
#include "host/limits.h"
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

std::uint8_t frames_for(const StackPlan& stacks) {
  if (!stacks.is_wanted()) return 0;
  return stacks.has_callers() ? PT_MAX_FRAMES : PT_LEAF_FRAMES;
}

pt_config config_for(const Plan& plan, std::uint64_t inherited, bool checked) {
  pt_config config{.events = static_cast<std::uint32_t>(plan.events.size()),
                   .all_tasks = !plan.target.is_tasks(),
                   .follow_children = plan.target.follow_children,
                   .per_thread = plan.keys.need_task(),
                   .by_cpu = plan.keys.need_cpu(),
                   .by_comm = plan.keys.comm,
                   .pass_samples = checked,
                   .root_namespace = in_root_pid_namespace(),
                   .clock = PT_MAX_EVENTS,
                   .weight_layout = static_cast<std::uint8_t>(plan.weight_layout),
                   .stack_frames = frames_for(plan.stacks),
                   .inherited = inherited,
                   .by_cgroup = plan.keys.cgroup,
                   .in_cgroups = plan.target.cgroups.confines()};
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
      if (event.is_ibs()) config.lack_var3 |= bit(index);
      if (event.weighed) config.weighed |= bit(index);
      if (event.memory == Memory::kLoadsAmongAll) config.loads_only |= bit(index);
      if (group.leader_samples && !event.rate) config.sampled_with[group.first] |= bit(index);
      if (plan.stacks.is_wanted() && plan.stacks_take_gains(index))
        config.stacks_take_gains |= bit(index);
    }
  }
  return config;
}

std::uint64_t samples_per_second(const Plan& plan) {
  std::uint64_t sum = 0;
  for (const Event& event : plan.events) sum += event.samples_per_second();
  return sum;
}

// Also those that are offline.
std::uint32_t left_out_cpus(const Target& target) {
  std::uint32_t count = 0;
  for (std::uint32_t cpu = 0; cpu < possible_cpus(); ++cpu)
    if (!target.wants(Cpu{static_cast<int>(cpu)})) ++count;
  return count;
}

std::size_t loading_threads() {
  cpu_set_t allowed;
  const int cpus =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  return std::min(static_cast<std::size_t>(cpus), free_descriptors() / TallyProgram::kDescriptors);
}

}  // namespace

std::uint64_t readable_in_place(const Plan& plan) {
  std::uint64_t set = 0;
  for (const PlannedGroup& group : plan.groups) {
    if (group.counts_apart || plan.is_bound_to_cpus(group)) continue;
    for (const std::size_t event : indexes_of(group))
      if (plan.events[event].is_counted_by_kernel()) set |= bit(event);
  }
  return set;
}

void require_bpf_for(const Plan& plan) {
  if (plan.events.size() > PT_MAX_EVENTS)
    throw Unavailable(fmt::format("the BPF engines count at most {} events, and this run has {}",
                                  int{PT_MAX_EVENTS}, plan.events.size()),
                      "spread them over several runs");
  require_bpf();
}

void require_inheritance(const Plan& plan) {
  if (!plan.target.is_tasks())
    throw Unavailable("the inherit engine follows a command, -p or -t, not whole CPUs",
                      "use --engine percpu");
  require_bpf_for(plan);
  if (!can_inherit_sample_read())
    throw Unavailable("this kernel cannot inherit a PERF_SAMPLE_READ group, as Linux 6.12 can",
                      "--engine percpu is exact here");
}

BpfEngine::BpfEngine(const EngineSetup& setup, std::uint64_t inherited, std::size_t event_ids)
    : plan_(without_sampled_tracepoints(setup.plan, setup.messages)),
      inherited_(inherited),
      program_({.config = config_for(plan_, inherited, setup.witness != nullptr),
                .max_threads = plan_.max_threads,
                .max_event_ids =
                    static_cast<std::uint32_t>(event_ids + possible_cpus() * plan_.events.size()),
                .target_cgroups = static_cast<std::uint32_t>(plan_.target.cgroups.paths.size()),
                .sampling = plan_.sampling,
                .max_stacks = plan_.stacks.max_stacks,
                .loading_threads = loading_threads(),
                .left_out_cpus = left_out_cpus(plan_.target),
                .samples_per_second = samples_per_second(plan_)},
               setup.messages),
      wake_fd_(program_.closed_rows().fd()),
      stacks_(plan_.stacks.is_wanted()
                  ? std::make_unique<StackReader>(program_, setup.ledger, plan_, *setup.symbolizer)
                  : nullptr),
      reader_(program_, setup.ledger, plan_, stacks_.get()) {}

std::vector<int> BpfEngine::wake_fds() const {
  std::vector<int> fds = stacks_ ? stacks_->mappings().wake_fds() : std::vector<int>();
  fds.push_back(wake_fd_);
  return fds;
}

void BpfEngine::open_on(Cpu cpu, const PerCpu& what) {
  const auto& [planned, events, mode] = what;
  if (plan_.is_bound_to_cpus(planned) && !holds(plan_.cpus_of(planned), cpu)) return;

  const OpenGroup& group =
      cpu_groups_[cpu].emplace_back(OpenGroup::open(plan_, events, mode, kAnyTask, cpu).value());
  if (mode.sample) attach_program(group);
  if (mode.sample && samples_on_cpus()) add_ids(group);
  for (const OpenGroup::Member& member : group.members())
    if (mode.counts) program_.set_counter(member.event, cpu, member.fd.get());
}

void BpfEngine::open_on_cpus(PerCpu what) {
  what.mode.program_takes_stacks = plan_.stacks.is_wanted();
  for (const Cpu cpu : plan_.target.cpus) open_on(cpu, what);
  per_cpu_.push_back(std::move(what));
}

void BpfEngine::open_counters(const PlannedGroup& group, const OpenMode& mode) {
  std::vector<std::size_t> events = indexes_of(group);
  std::erase_if(events, [&](std::size_t event) { return is_inherited(event); });
  if (!events.empty()) open_on_cpus({group, events, mode});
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
  if (!target.is_tasks()) return;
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

void BpfEngine::enable_on(Cpu cpu) {
  std::vector<OpenGroup>& groups = cpu_groups_[cpu];
  if (program_.needs_clocks())
    program_.set_clock(cpu, groups.emplace_back(open_pinned_clock(cpu)).fd());
  for (const OpenGroup& group : groups) group.enable();
}

void BpfEngine::start() {
  if (stacks_) stacks_->mappings().start();
  for (const Cpu cpu : plan_.target.cpus) enable_on(cpu);
  for (const Cpu cpu : plan_.target.cpus) program_.ask(cpu, PT_START);
}

void BpfEngine::stop() {
  for (const Cpu cpu : plan_.target.cpus) program_.ask(cpu, PT_STOP);
  for (const auto& [cpu, groups] : cpu_groups_)
    for (const OpenGroup& group : groups) group.disable();
}

// A CPU that is offline cannot be told to stop. It stays among those that snapshots ask, with its
// dead counters, so that it is in order from the moment that it returns.
void BpfEngine::follow_cpu(Cpu cpu, bool online) {
  if (stacks_ && online) stacks_->watch(cpu);
  if (!plan_.target.wants(cpu)) return;
  program_.ask(cpu, PT_STOP);
  if (!online) return;

  plan_.set_online(cpu, true);
  for (const OpenGroup& group : std::exchange(cpu_groups_[cpu], {}))
    for (const OpenGroup::Member& member : group.members()) program_.remove_event_id(member.id);
  for (const PerCpu& what : per_cpu_) open_on(cpu, what);
  enable_on(cpu);
  program_.ask(cpu, PT_START);
}

}  // namespace perftally
