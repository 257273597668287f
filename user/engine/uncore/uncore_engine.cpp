// The `uncore` engine, for events that belong to a core, die or package. It runs beside the engine
// of the other events and feeds the same ledger, with BPF or with read() alone.
#include <fmt/core.h>

#include <set>

#include "engine/check/check_capture.h"
#include "engine/engine.h"
#include "engine/uncore/die_sums.h"
#include "events/uncore_cpumask.h"

namespace perftally {
namespace {

// The counters that are open for one set of online CPUs.
struct UncoreCounterSet {
  UncoreCounterSet(const Plan& plan, const Topology& topology, bool with_bpf,
                   const Messages& messages)
      : uncore_counters(plan, topology) {
    if (with_bpf && !uncore_counters.counters().empty())
      sums.emplace(uncore_counters, plan, messages);
  }

  void start() const {
    if (sums) sums->start();
    uncore_counters.enable();
  }

  UncoreCounters uncore_counters;
  std::optional<DieSums> sums;
};

std::set<std::pair<std::string, Cpu>> pmu_cpu_pairs(const Plan& plan) {
  std::set<std::pair<std::string, Cpu>> pairs;
  for (const UncorePmuGroup& group : uncore_pmu_groups(plan))
    pairs.emplace(group.members.front().part->pmu, group.cpu);
  return pairs;
}

// For `check`: bounds each die's BPF sum by read() before and after it. BPF takes a shared counter
// from the view that ran longest. Views that ran about as long differ by what was counted between
// their starts, so the bounds must allow for any of them.
std::vector<DieReading> make_die_readings(std::span<const UncoreCounters::Counter> counters,
                                          std::span<const Tally> before, const UncoreDeltas& bpf,
                                          std::span<const Tally> after, std::size_t first_column) {
  std::map<std::pair<std::size_t, CpuLocation>, DieReading> dies;
  const auto die_of = [&](std::size_t event, const CpuLocation& cpu_location) -> DieReading& {
    const CpuLocation die = cpu_location.restricted_to({.die = true});
    return dies.try_emplace({event, die}, DieReading{first_column + event, die}).first->second;
  };
  for (const UncoreDeltas::Row& row : bpf.rows)
    die_of(row.event, row.cpu_location).bpf += row.tally.count;
  for (std::size_t first = 0, last = 0; last < counters.size(); ++last) {
    if (!counters[last].is_last_view) continue;
    std::uint64_t longest_ns = 0;
    for (std::size_t view = first; view <= last; ++view)
      longest_ns = std::max(longest_ns, before[view].running_ns);
    std::uint64_t least = UINT64_MAX;
    std::uint64_t most = 0;
    for (; first <= last; ++first) {
      if (after[first].running_ns < longest_ns) continue;
      least = std::min(least, before[first].count);
      most = std::max(most, after[first].count);
    }
    DieReading& die = die_of(counters[last].event, counters[last].cpu_location);
    die.least += least;
    die.most += most;
  }
  std::vector<DieReading> list;
  list.reserve(dies.size());
  for (const auto& [key, die] : dies) list.push_back(die);
  return list;
}

class UncoreEngine : public Engine {
 public:
  UncoreEngine(const EngineSetup& setup, bool with_bpf)
      : plan_(setup.plan),
        ledger_(setup.ledger),
        messages_(setup.messages),
        with_bpf_(with_bpf),
        capture_(setup.capture),
        totals_{.events = std::vector<Tally>(plan_.uncore.size())},
        current_(open()) {
    const CpuList disturbed =
        intersect(current_->uncore_counters.cpus(), plan_.target.skipped_cpus);
    if (!disturbed.empty())
      messages_.warn(fmt::format(
          "the kernel reads uncore events on the isolated CPUs {}, so each snapshot interrupts "
          "those; leave the events out to avoid that",
          format_cpu_list(disturbed)));
  }

  // There is no stop(), because a pinned counter cannot be read once it has stopped.
  void start() override { current_->start(); }

  Totals read() override {
    if (outdated_) reopen();
    UncoreCounters& uncore = current_->uncore_counters;
    const std::vector<Tally> before = capture_ != nullptr ? uncore.peek() : std::vector<Tally>();
    const UncoreDeltas deltas = current_->sums ? current_->sums->read() : uncore.read(true);
    if (capture_ != nullptr)
      capture_->kernel_counts.dies =
          make_die_readings(uncore.counters(), before, deltas, uncore.peek(), plan_.events.size());
    take(deltas);
    return totals_;
  }

  bool counts_cpus() const override { return true; }

  void follow_cpu(Cpu cpu, bool online) override {
    if (capture_ != nullptr) throw hotplug_during_check_error();
    const auto before = pmu_cpu_pairs(plan_);
    plan_.set_online(cpu, online);
    for (Event& event : plan_.uncore)
      narrow_uncore_cpumasks(event, plan_.target, ledger_.topology());
    outdated_ |= pmu_cpu_pairs(plan_) != before || holds(current_->uncore_counters.cpus(), cpu);
    if (outdated_) reopen();
  }

 private:
  std::unique_ptr<UncoreCounterSet> open() const {
    return std::make_unique<UncoreCounterSet>(plan_, ledger_.topology(), with_bpf_, messages_);
  }

  // When a CPU goes offline, its uncore events migrate to another CPU of the die, or stop if there
  // is none. Reopening everything handles both. The old counters run until the new ones are ready.
  void reopen() {
    std::unique_ptr<UncoreCounterSet> next;
    try {
      next = open();
    } catch (const Error& error) {
      // Another CPU may be leaving just now. The next read() tries again.
      messages_.explain(error.what());
      ++totals_.losses.reads;
      return;
    }
    if (current_->sums) take(current_->sums->finish());
    take(current_->uncore_counters.read(false));
    next->start();
    current_ = std::move(next);
    outdated_ = false;
  }

  void take(const UncoreDeltas& deltas) {
    for (const UncoreDeltas::Row& row : deltas.rows)
      ledger_.add_without_task(row.cpu_location, plan_.events.size() + row.event, row.tally);
    for (std::size_t event = 0; event < deltas.totals.size(); ++event)
      totals_.events[event] += deltas.totals[event];
    totals_.losses.reads += deltas.failed_reads;
  }

  Plan plan_;
  Ledger& ledger_;
  Messages messages_;
  bool with_bpf_;
  CheckCapture* capture_;
  bool outdated_ = false;
  Totals totals_;
  std::unique_ptr<UncoreCounterSet> current_;
};

}  // namespace

std::unique_ptr<Engine> make_uncore_engine(const EngineSetup& setup, bool with_bpf) {
  if (with_bpf) require_bpf();
  require_fds(setup.plan, 0, true);
  return std::make_unique<UncoreEngine>(setup, with_bpf);
}

}  // namespace perftally
