#include "engine/uncore/die_sums.h"

#include <set>

#include "base/clock.h"

namespace perftally {
namespace {

std::vector<pt_box> describe(Boxes& boxes) {
  std::vector<pt_box> described;
  for (const Boxes::Counter& counter : boxes.counters())
    described.push_back({.key = {.event = static_cast<std::uint32_t>(counter.event),
                                 .socket = raw(counter.place.socket),
                                 .die = raw(counter.place.die)},
                         .cpu = static_cast<std::uint32_t>(raw(counter.place.cpu)),
                         .is_level = counter.is_level,
                         .is_shared = counter.is_shared,
                         .ends_sharers = counter.ends_sharers});
  return described;
}

OpenGroup open_tick(Cpu cpu) {
  Event tick = clock_event();
  tick.rate = {SampleRate::Kind::kPeriod, kNsPerSecond};
  return OpenGroup::open_helper(make_attr(tick, {.sample = true}, true), kAnyTask, cpu).value();
}

Tally to_tally(const pt_reading& reading) {
  return {reading.count, reading.enabled_ns, reading.running_ns};
}

Tally gain_over(Tally& earlier, const pt_reading& now) {
  return to_tally(now) - std::exchange(earlier, to_tally(now));
}

}  // namespace

std::size_t DieSums::descriptors(const Plan& plan) {
  std::set<Cpu> cpus;
  for (const BoxGroup& group : box_groups(plan)) cpus.insert(group.cpu);
  return UncoreProgram::kDescriptors + 2 * cpus.size();
}

DieSums::DieSums(Boxes& boxes, const Plan& plan, const Messages& messages)
    : boxes_(boxes),
      rows_by_box_(plan.keys.cpu || plan.keys.core || plan.keys.node),
      cpus_(boxes.cpus()),
      program_(describe(boxes), boxes.events(), messages),
      of_box_(boxes.counters().size()),
      of_event_(boxes.events()) {
  for (std::size_t box = 0; box < of_box_.size(); ++box)
    program_.set_counter(box, boxes.fd_of(boxes.counters()[box]));
  for (const Cpu cpu : cpus_) {
    if (program_.needs_clocks())
      program_.set_clock(cpu, clocks_.emplace_back(open_pinned_clock(cpu)).fd());
    // A CPU that the target excludes may still own a counter. It gets no tick, only snapshots.
    if (plan.target.wants(cpu)) program_.attach_to_tick(clocks_.emplace_back(open_tick(cpu)).fd());
  }
}

void DieSums::start() const {
  for (const OpenGroup& clock : clocks_) clock.enable();
}

UncoreGains DieSums::read() {
  program_.pause_ticks(true);
  for (const Cpu cpu : cpus_) program_.ask(cpu, PT_READ_BOXES);
  program_.ask(kAnyCpu, PT_SETTLE_SHARED);
  UncoreGains gains = take_gains();
  program_.pause_ticks(false);
  return gains;
}

UncoreGains DieSums::hand_back() {
  for (const OpenGroup& clock : clocks_) clock.disable();
  for (std::size_t index = 0; index < of_box_.size(); ++index) {
    const pt_box& box = program_.boxes()[index];
    boxes_.counters()[index].taken = to_tally(box.last) - to_tally(box.pending);
  }
  UncoreGains gains = take_gains();
  // A tick fails to read a counter that has migrated to another CPU, but no count is lost.
  gains.failed_reads = 0;
  return gains;
}

// Counts and times are the sums that BPF made. Only the scaling is computed here, for each counter.
UncoreGains DieSums::take_gains() {
  UncoreGains gains{.totals = std::vector<Tally>(of_event_.size())};
  std::map<DieKey, Tally> estimates;
  for (std::size_t box = 0; box < of_box_.size(); ++box) {
    const Boxes::Counter& counter = boxes_.counters()[box];
    const Tally gain =
        box_gain(gain_over(of_box_[box], program_.boxes()[box].sum), counter.is_level);
    const Tally estimate{.estimate = gain.estimate, .estimate_ns = gain.estimate_ns};
    gains.totals[counter.event] += estimate;
    estimates[{counter.event, counter.place.under({.die = true})}] += estimate;
    if (rows_by_box_) gains.rows.push_back({counter.event, counter.place, gain});
  }
  for (std::size_t event = 0; event < of_event_.size(); ++event)
    gains.totals[event] += gain_over(of_event_[event], program_.totals()[event]);
  gains.failed_reads = program_.failed_reads() - failed_reads_;
  failed_reads_ += gains.failed_reads;
  if (rows_by_box_) return gains;

  program_.for_each_die([&](const pt_die_key& key, const pt_reading& sum) {
    const DieKey die{key.event, {.socket = Socket{key.socket}, .die = Die{key.die}}};
    gains.rows.push_back({die.first, die.second, estimates[die] += gain_over(of_die_[die], sum)});
  });
  return gains;
}

}  // namespace perftally
