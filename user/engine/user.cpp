// The `user` engine: read() for totals and CPUs, and samples for what only they can tell apart.
#include <algorithm>
#include <set>

#include "base/clock.h"
#include "engine/attach.h"
#include "engine/probes.h"
#include "engine/sample_reader.h"
#include "host/limits.h"
#include "host/tasks.h"

namespace perftally {
namespace {

// `stat` has no rates, but only samples name a thread. Events that the kernel counts itself come
// slowly enough to sample every one.
Plan with_rates(Plan plan) {
  if (plan.sampling || !plan.keys.need_task()) return plan;
  const std::uint64_t frequency = std::min(kDefaultFrequency, max_sample_rate().value_or(1));
  for (Event& event : plan.events) {
    event.rate = event.is_counted_by_kernel() ? SampleRate{SampleRate::Kind::kPeriod, 1}
                                              : SampleRate{SampleRate::Kind::kFrequency, frequency};
    // What cannot be sampled still has a total.
    if (event.needs_pmu() &&
        !try_open(make_attr(event, {.sample = true}, true), kCallingThread, kAnyCpu))
      event.rate.reset();
  }
  for (PlannedGroup& group : plan.groups) group.leader_samples = false;
  return plan;
}

class UserEngine : public Engine {
 public:
  explicit UserEngine(const EngineSetup& setup)
      : plan_(with_rates(setup.plan)),
        ledger_(setup.ledger),
        mode_(task_mode(plan_.target)),
        account_({.events = plan_.events.size(),
                  .thread_counters = plan_.target.is_tasks(),
                  .samples_only = !plan_.keys.need_task(),
                  .tid_zero_is_idle = in_root_pid_namespace()},
                 ledger_) {
    const bool sampling = (plan_.sampling || plan_.keys.need_task()) && !plan_.events.empty();
    // The kernel maps no ring for an inherited event that follows its thread across CPUs.
    split_by_cpu_ = sampling || plan_.keys.cpu || !plan_.target.is_tasks();
    has_trackers_ = sampling || (split_by_cpu_ && plan_.target.is_tasks());

    check_target();

    const std::size_t cpus = split_by_cpu_ ? plan_.online_cpus.size() : 1;
    const std::size_t per_thread = (plan_.events.size() + (has_trackers_ ? 1 : 0)) * cpus;
    const std::size_t threads = std::max<std::size_t>(target_threads(plan_.target).size(), 1);
    require_descriptors(threads * per_thread + (sampling ? cpus : 0));

    if (sampling) prepare_sampling(setup.messages);
    if (plan_.target.is_tasks())
      groups_ = open_on_threads(setup, per_thread, [&](const auto& tids) { return open_on(tids); });
    else
      groups_ = open_on({kAnyTask});
    if (samples_) connect_groups();
  }

  void start() override {
    if (!plan_.target.is_command()) enable_all(groups_);
    if (samples_) seed_threads();
  }

  void stop() override { disable_all(groups_); }

  std::vector<int> wake_fds() const override {
    return samples_ ? samples_->wake_fds() : std::vector<int>();
  }

  void collect() override {
    if (samples_) samples_->consume_until(record_clock_ns());
  }

  Totals read() override {
    collect();
    Totals totals{.events = std::vector<Tally>(plan_.events.size())};
    std::uint64_t lost_records = 0;
    for (OpenGroup& group : groups_) {
      if (!group.read()) ++failed_reads_;
      lost_records += group.lost_records();
    }
    const std::uint64_t read_ns = record_clock_ns();

    for (const auto& [cpu, tallies] : tallies_by_cpu()) {
      if (!plan_.keys.need_task()) add_row(cpu, tallies);
      for (std::size_t event = 0; event < tallies.size(); ++event)
        totals.events[event] += tallies[event];
    }
    account_.end_interval(totals.events, read_ns);
    for (std::size_t event = 0; event < totals.events.size(); ++event)
      totals.events[event].samples = account_.samples(event);
    totals.losses = account_.losses();
    // A ring reports a loss only with the next record that fits.
    totals.losses.records = std::max(totals.losses.records, lost_records);
    totals.losses.reads = failed_reads_;
    return totals;
  }

  bool rows_are_sampled() const override { return plan_.keys.need_task(); }

 private:
  // The kernel's records know nothing of time namespaces.
  std::uint64_t record_clock_ns() const {
    return now_ns() - static_cast<std::uint64_t>(clock_offset_ns_);
  }

  void check_target() const {
    check_target_keeps_events(plan_.target);
    for (const Event& event : plan_.events)
      if (event.reaches_other_task && split_by_cpu_ && plan_.target.is_tasks())
        throw Unavailable("the user engine would count " + event.name +
                              " twice: for the task that causes it and for the one it concerns",
                          "use --engine percpu, or -a, or a plain `stat` total");
  }

  void prepare_sampling(const Messages& messages) {
    clock_offset_ns_ = monotonic_offset_ns();
    mode_.sample = true;
    mode_.count_lost = can_count_lost_records();
    mode_.sample_type =
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    if (!mode_.inherit || can_inherit_sample_read()) {
      mode_.sample_type |= PERF_SAMPLE_READ;
    } else {
      sample_members_by_themselves(messages);
    }
    mode_.sample_type |= period_bit(plan_.events);
    samples_.emplace(plan_.online_cpus, mode_, account_);

    if (plan_.keys.need_task() && !plan_.target.is_tasks())
      messages.warn(
          "the user engine gives each sample's thread all that its CPU counted since the "
          "last sample, so these rows are estimates; --engine percpu is exact");
  }

  void sample_members_by_themselves(const Messages& messages) {
    for (PlannedGroup& group : plan_.groups) {
      if (!std::exchange(group.leader_samples, false) || group.size == 1) continue;
      messages.warn("this kernel cannot inherit a :S group, so each member samples by itself");
      for (std::size_t member = group.first + 1; member < group.end(); ++member)
        plan_.events[member].rate = SampleRate{SampleRate::Kind::kFrequency, kDefaultFrequency};
    }
  }

  // A tracker reports births, names and exits. It also runs for just as long as its thread is on
  // its CPU, which is how long the other events there could have run.
  std::vector<OpenGroup> open_on(const std::vector<Tid>& tids) const {
    std::vector<OpenGroup> groups;
    const auto keep = [&](std::optional<OpenGroup> group) {
      if (group) groups.push_back(std::move(*group));
    };
    perf_event_attr tracker = make_attr(dummy_event(), mode_, true);
    tracker.task = tracker.comm = samples_.has_value();

    for (const Tid tid : tids) {
      for (const Cpu cpu : has_trackers_ ? plan_.online_cpus : CpuList())
        keep(OpenGroup::open_helper(tracker, tid, cpu));
      for (const PlannedGroup& group : plan_.groups)
        for (const Cpu cpu : split_by_cpu_ ? plan_.cpus_of(group) : CpuList{kAnyCpu})
          keep(OpenGroup::open(plan_, indexes_of(group), mode_, tid, cpu));
    }
    return groups;
  }

  void connect_groups() {
    for (const OpenGroup& group : groups_) {
      samples_->connect(group);
      if (group.is_helper()) continue;
      for (const OpenGroup::Member& member : group.members()) {
        const auto& rate = plan_.events[member.event].rate;
        const bool fixed = rate && rate->kind == SampleRate::Kind::kPeriod;
        account_.add_id(member.id, {.event = member.event,
                                    .period = fixed ? rate->value : 0,
                                    .samples_group = plan_.group_of(member.event).leader_samples});
      }
    }
  }

  void seed_threads() {
    const Target& target = plan_.target;
    if (target.is_command()) return;  // its exec names it
    std::set<Pid> processes;
    if (!target.is_tasks())
      for (const Pid pid : all_processes()) processes.insert(pid);
    for (const Tid task : target.tasks)
      if (const auto pid = process_of(task)) processes.insert(*pid);

    const auto watched = [&](Tid tid) {
      return target.kind != Target::Kind::kThreads ||
             std::binary_search(target.tasks.begin(), target.tasks.end(), tid);
    };
    for (const Pid pid : processes) {
      const Tid leader = leader_of(pid);
      account_.seed_thread(pid, leader, comm_of(leader));
      for (const Tid tid : threads_of(pid))
        if (tid != leader && watched(tid)) account_.seed_thread(pid, tid, comm_of(tid));
      // It only names its process. No record will tell when an exec takes its tid away.
      if (!watched(leader)) account_.consume({.pid = pid, .tid = leader, .body = ExitRecord{}});
    }
  }

  std::map<Cpu, std::vector<Tally>> tallies_by_cpu() {
    std::map<Cpu, std::vector<Tally>> result;
    std::map<Cpu, std::uint64_t> on_cpu_ns;
    for (const OpenGroup& group : groups_) {
      if (group.is_helper()) {
        on_cpu_ns[group.cpu()] += group.last_reading().front().running_ns;
        continue;
      }
      std::vector<Tally>& tallies =
          result.try_emplace(group.cpu(), plan_.events.size()).first->second;
      for (std::size_t member = 0; member < group.members().size(); ++member)
        tallies[group.members()[member].event] += group.last_reading()[member];
    }
    if (!split_by_cpu_ || !plan_.target.is_tasks()) return result;

    // The kernel calls a thread's event on one CPU enabled while the thread is on any other, too.
    // Scaling by that would count a migrating thread twice.
    for (auto& [cpu, tallies] : result) {
      for (std::size_t event = 0; event < tallies.size(); ++event) {
        const bool waits = plan_.may_multiplex(plan_.group_of(event));
        tallies[event].enabled_ns = std::max(tallies[event].running_ns, waits ? on_cpu_ns[cpu] : 0);
      }
    }
    return result;
  }

  void add_row(Cpu cpu, const std::vector<Tally>& tallies) {
    std::vector<Tally>& had = in_ledger_.try_emplace(cpu, tallies.size()).first->second;
    std::vector<Tally> increments = tallies;
    for (std::size_t event = 0; event < tallies.size(); ++event) increments[event] -= had[event];
    had = tallies;
    ledger_.add({}, cpu, increments);
  }

  Plan plan_;
  Ledger& ledger_;
  OpenMode mode_;
  std::int64_t clock_offset_ns_ = 0;
  bool split_by_cpu_ = false;
  bool has_trackers_ = false;
  SampleAccount account_;
  std::optional<SampleReader> samples_;
  std::vector<OpenGroup> groups_;
  std::map<Cpu, std::vector<Tally>> in_ledger_;
  std::uint64_t failed_reads_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_user_engine(const EngineSetup& setup) {
  return std::make_unique<UserEngine>(setup);
}

}  // namespace perftally
