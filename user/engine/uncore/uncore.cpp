// The `uncore` engine, for events that belong to a core, die or package. It runs beside the engine
// of the other events and feeds the same ledger, with BPF or with read() alone.
#include <fmt/core.h>

#include <set>

#include "engine/check/witness.h"
#include "engine/engine.h"
#include "engine/uncore/die_sums.h"
#include "events/owners.h"

namespace perftally {
namespace {

// The counters that are open for one set of online CPUs.
struct Generation {
  Generation(const Plan& plan, const Topology& topology, bool with_bpf, const Messages& messages)
      : boxes(plan, topology) {
    if (with_bpf && !boxes.counters().empty()) sums.emplace(boxes, plan, messages);
  }

  void start() const {
    if (sums) sums->start();
    boxes.enable();
  }

  Boxes boxes;
  std::optional<DieSums> sums;
};

std::set<std::pair<std::string, Cpu>> places_of(const Plan& plan) {
  std::set<std::pair<std::string, Cpu>> places;
  for (const BoxGroup& group : box_groups(plan))
    places.emplace(group.members.front().part->pmu, group.cpu);
  return places;
}

// For `check`: bounds each die's BPF sum by read() before and after it. BPF takes a shared counter
// from the view that ran longest. Views that ran about as long differ by what was counted between
// their starts, so the bounds must allow for any of them.
std::vector<WitnessedDie> witness_dies(std::span<const Boxes::Counter> counters,
                                       std::span<const Tally> before, const UncoreGains& bpf,
                                       std::span<const Tally> after, std::size_t first_column) {
  std::map<std::pair<std::size_t, Place>, WitnessedDie> dies;
  const auto die_of = [&](std::size_t event, const Place& place) -> WitnessedDie& {
    const Place die = place.under({.die = true});
    return dies.try_emplace({event, die}, WitnessedDie{first_column + event, die}).first->second;
  };
  for (const UncoreGains::Row& row : bpf.rows) die_of(row.event, row.place).bpf += row.tally.count;
  for (std::size_t first = 0, last = 0; last < counters.size(); ++last) {
    if (!counters[last].ends_sharers) continue;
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
    WitnessedDie& die = die_of(counters[last].event, counters[last].place);
    die.least += least;
    die.most += most;
  }
  std::vector<WitnessedDie> list;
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
        witness_(setup.witness),
        totals_{.events = std::vector<Tally>(plan_.uncore.size())},
        current_(open()) {
    const CpuList disturbed = intersect(current_->boxes.cpus(), plan_.target.spared_cpus);
    if (!disturbed.empty())
      messages_.warn(fmt::format(
          "the kernel reads uncore events on the isolated CPUs {}, so each snapshot interrupts "
          "those; leave the events out to avoid that",
          format_cpu_list(disturbed)));
  }

  void start() override { current_->start(); }
  // The last read() is the end. A pinned counter cannot be read once it has stopped.
  void stop() override {}
  std::vector<int> wake_fds() const override { return {}; }
  void collect() override {}

  Totals read() override {
    if (outdated_) reopen();
    Boxes& boxes = current_->boxes;
    const std::vector<Tally> before = witness_ != nullptr ? boxes.peek() : std::vector<Tally>();
    const UncoreGains gains = current_->sums ? current_->sums->read() : boxes.read(true);
    if (witness_ != nullptr)
      witness_->testimony.dies =
          witness_dies(boxes.counters(), before, gains, boxes.peek(), plan_.events.size());
    take(gains);
    return totals_;
  }

  bool counts_cpus() const override { return true; }

  void follow_cpu(Cpu cpu, bool online) override {
    if (witness_ != nullptr) throw hotplug_spoils_check();
    const auto before = places_of(plan_);
    plan_.set_online(cpu, online);
    for (Event& event : plan_.uncore) narrow_boxes(event, plan_.target, ledger_.topology());
    outdated_ |= places_of(plan_) != before || holds(current_->boxes.cpus(), cpu);
    if (outdated_) reopen();
  }

 private:
  std::unique_ptr<Generation> open() const {
    return std::make_unique<Generation>(plan_, ledger_.topology(), with_bpf_, messages_);
  }

  // When a CPU goes offline, its uncore events migrate to another CPU of the die, or stop if there
  // is none. Reopening everything handles both. The old counters run until the new ones are ready.
  void reopen() {
    std::unique_ptr<Generation> next;
    try {
      next = open();
    } catch (const Error& error) {
      // Another CPU may be leaving just now. The next read() tries again.
      messages_.explain(error.what());
      ++totals_.losses.reads;
      return;
    }
    if (current_->sums) take(current_->sums->hand_back());
    take(current_->boxes.read(false));
    next->start();
    current_ = std::move(next);
    outdated_ = false;
  }

  void take(const UncoreGains& gains) {
    for (const UncoreGains::Row& row : gains.rows)
      ledger_.add_at(row.place, plan_.events.size() + row.event, row.tally);
    for (std::size_t event = 0; event < gains.totals.size(); ++event)
      totals_.events[event] += gains.totals[event];
    totals_.losses.reads += gains.failed_reads;
  }

  Plan plan_;
  Ledger& ledger_;
  Messages messages_;
  bool with_bpf_;
  Witness* witness_;
  bool outdated_ = false;
  Totals totals_;
  std::unique_ptr<Generation> current_;
};

}  // namespace

std::unique_ptr<Engine> make_uncore_engine(const EngineSetup& setup, bool with_bpf) {
  if (with_bpf) require_bpf();
  require_room(setup.plan, 0, true);
  return std::make_unique<UncoreEngine>(setup, with_bpf);
}

}  // namespace perftally
