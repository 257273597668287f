#include "engine/uncore/die_sums.h"

#include <set>

#include "base/clock.h"

namespace perftally {
namespace {

std::vector<pt_uncore_counter> describe(UncoreCounters& uncore_counters) {
  std::vector<pt_uncore_counter> described;
  for (const UncoreCounters::Counter& counter : uncore_counters.counters())
    described.push_back({.key = {.event = static_cast<std::uint32_t>(counter.event),
                                 .socket = raw(counter.cpu_location.socket),
                                 .die = raw(counter.cpu_location.die)},
                         .cpu = static_cast<std::uint32_t>(raw(counter.cpu_location.cpu)),
                         .is_gauge = counter.is_gauge,
                         .is_shared = counter.is_shared,
                         .is_last_view = counter.is_last_view});
  return described;
}

Tally to_tally(const pt_reading& reading) {
  return {reading.count, reading.enabled_ns, reading.running_ns};
}

Tally take_delta(Tally& earlier, const pt_reading& now) {
  return to_tally(now) - std::exchange(earlier, to_tally(now));
}

}  // namespace

std::size_t DieSums::descriptors(const Plan& plan) {
  std::set<Cpu> cpus;
  for (const UncorePmuGroup& group : uncore_pmu_groups(plan)) cpus.insert(group.cpu);
  return UncoreProgram::kDescriptors + 2 * cpus.size();
}

DieSums::DieSums(UncoreCounters& uncore_counters, const Plan& plan, const Messages& messages)
    : uncore_counters_(uncore_counters),
      rows_by_counter_(plan.keys.cpu || plan.keys.core || plan.keys.node),
      cpus_(uncore_counters.cpus()),
      program_(describe(uncore_counters), uncore_counters.events(), messages),
      by_counter_(uncore_counters.counters().size()),
      by_event_(uncore_counters.events()) {
  for (std::size_t slot = 0; slot < by_counter_.size(); ++slot)
    program_.set_counter(slot, uncore_counters.fd_of(uncore_counters.counters()[slot]));
  const perf_event_attr tick = make_attr(clock_event(kNsPerSecond), {.sample = true}, true);
  for (const Cpu cpu : cpus_) {
    if (program_.needs_clocks())
      program_.set_clock(cpu, clocks_.emplace_back(open_pinned_clock(cpu)).fd());
    // A CPU that the target excludes may still own a counter. It gets no tick, only snapshots.
    if (!plan.target.wants(cpu)) continue;
    clocks_.push_back(OpenGroup::open_helper(tick, kAnyTask, cpu).value());
    program_.attach_to_tick(clocks_.back().fd());
  }
}

void DieSums::start() const {
  for (const OpenGroup& clock : clocks_) clock.enable();
}

UncoreDeltas DieSums::read() {
  program_.pause_ticks(true);
  for (const Cpu cpu : cpus_) program_.run_request(cpu, PT_READ_COUNTERS);
  program_.run_request(kAnyCpu, PT_RESOLVE_SHARED);
  UncoreDeltas deltas = take_deltas();
  program_.pause_ticks(false);
  return deltas;
}

UncoreDeltas DieSums::finish() {
  for (const OpenGroup& clock : clocks_) clock.disable();
  for (std::size_t index = 0; index < by_counter_.size(); ++index) {
    const pt_uncore_counter& counter = program_.uncore_counters()[index];
    uncore_counters_.counters()[index].taken = to_tally(counter.last) - to_tally(counter.pending);
  }
  UncoreDeltas deltas = take_deltas();
  // A tick fails to read a counter that has migrated to another CPU, but no count is lost.
  deltas.failed_reads = 0;
  return deltas;
}

// Counts and times are the sums that BPF made. Only the scaling is computed here, for each counter.
UncoreDeltas DieSums::take_deltas() {
  UncoreDeltas deltas{.totals = std::vector<Tally>(by_event_.size())};
  std::map<DieKey, Tally> estimates;
  for (std::size_t slot = 0; slot < by_counter_.size(); ++slot) {
    const UncoreCounters::Counter& counter = uncore_counters_.counters()[slot];
    const Tally delta = scale_uncore_delta(
        take_delta(by_counter_[slot], program_.uncore_counters()[slot].sum), counter.is_gauge);
    const Tally estimate{.estimate = delta.estimate, .estimate_ns = delta.estimate_ns};
    deltas.totals[counter.event] += estimate;
    estimates[{counter.event, counter.cpu_location.restricted_to({.die = true})}] += estimate;
    if (rows_by_counter_) deltas.rows.push_back({counter.event, counter.cpu_location, delta});
  }
  for (std::size_t event = 0; event < by_event_.size(); ++event)
    deltas.totals[event] += take_delta(by_event_[event], program_.totals()[event]);
  deltas.failed_reads = program_.failed_reads() - failed_reads_;
  failed_reads_ += deltas.failed_reads;
  if (rows_by_counter_) return deltas;

  program_.for_each_die([&](const pt_die_key& key, const pt_reading& sum) {
    const DieKey die{key.event, {.socket = Socket{key.socket}, .die = Die{key.die}}};
    deltas.rows.push_back({die.first, die.second, estimates[die] += take_delta(by_die_[die], sum)});
  });
  return deltas;
}

}  // namespace perftally
