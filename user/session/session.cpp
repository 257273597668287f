#include "session/session.h"

#include <poll.h>

#include <algorithm>
#include <chrono>

#include "base/clock.h"
#include "host/topology.h"
#include "session/choice.h"
#include "session/vetting.h"

namespace perftally {

Session::Session(const Request& request, const Messages& messages, Witness* witness)
    : messages_(messages) {
  const VettedPlan vetted = vet(request, messages);
  const Plan& plan = vetted.plan;
  const bool needs_places = request.keys.need_cpu() || !plan.uncore.empty();
  ledger_.emplace(request.keys, plan.columns(),
                  needs_places ? read_topology(plan.sysfs) : Topology());
  info_ = {.keys = request.keys,
           .events = vetted.events,
           .sampling = request.sampling,
           .weighing = request.wants_weights() || plan.weight_layout != PT_NO_WEIGHT,
           .data_sources = plan.data_sources,
           .subject = request.subject,
           .by_frame_pointers = plan.stacks.kind == StackPlan::Kind::kFramePointers};
  if (plan.stacks.is_wanted()) {
    symbolizer_.emplace(Symbolizer::Options{.naming = plan.stacks.naming}, messages);
    ledger_->keep_stacks(plan.stacks.max_stacks);
    has_callers_ = plan.stacks.has_callers();
  }
  open_engines(request, plan, witness);
}

void Session::open_engines(const Request& request, const Plan& plan, Witness* witness) {
  const EngineSetup setup{.plan = plan,
                          .ledger = *ledger_,
                          .messages = messages_,
                          .witness = witness,
                          .symbolizer = symbolizer_ ? &*symbolizer_ : nullptr};
  if (!plan.events.empty() || plan.uncore.empty()) {
    ChosenEngine chosen = choose_engine(request.engine, setup);
    engines_.push_back(std::move(chosen.engine));
    info_.engine = chosen.name;
    engine_reasons_ = chosen.reasons;
  }
  if (!plan.uncore.empty()) {
    ChosenEngine chosen = choose_uncore_engine(request.engine, setup);
    engines_.push_back(std::move(chosen.engine));
    if (info_.engine.empty()) {
      info_.engine = chosen.name;
      engine_reasons_ = chosen.reasons;
    }
    for (EventInfo& event : info_.events)
      if (event.column && event.traits.is_uncore) event.uncore_engine = chosen.name;
  }
  if (engines_.front()->counts_cpus() || engines_.back()->counts_cpus())
    hotplug_.emplace(plan, messages_);
  if (!plan.tools.empty()) engines_.push_back(make_tool_engine(setup));
}

std::vector<int> Session::wake_fds() const {
  std::vector<int> fds;
  for (const auto& engine : engines_)
    for (const int fd : engine->wake_fds()) fds.push_back(fd);
  if (hotplug_ && hotplug_->fd() >= 0) fds.push_back(hotplug_->fd());
  return fds;
}

void Session::start() {
  const std::lock_guard lock(mutex_);
  if (const std::vector<int> fds = wake_fds(); !fds.empty())
    collector_.emplace(fds, [this] { return collect(); });
  info_.began_ns = ns_since_1970();
  start_ns_ = now_ns();
  for (const auto& engine : engines_) engine->start();
}

std::vector<int> Session::collect() {
  const std::lock_guard lock(mutex_);
  try {
    for (const auto& engine : engines_) engine->collect();
    if (hotplug_ && is_ready(hotplug_->fd(), POLLIN)) follow_cpus();
    return wake_fds();
  } catch (...) {
    failure_ = std::current_exception();
    return {};
  }
}

void Session::follow_cpus() {
  if (!hotplug_) return;
  std::vector<Engine*> engines;
  for (const auto& engine : engines_)
    if (engine->counts_cpus()) engines.push_back(engine.get());
  hotplug_->follow(engines, ledger_->topology(), now_ns() - start_ns_);
}

Snapshot Session::read_totals() {
  if (failure_) std::rethrow_exception(failure_);
  Snapshot snapshot{.elapsed_ns = now_ns() - start_ns_, .sampled = info_.keys.mem};
  Totals& all = snapshot.totals;
  // Uncore counters first, while the time is still that of the snapshot. Rows of threads take long.
  std::for_each(engines_.rbegin(), engines_.rend(), [&](const auto& engine) {
    const Totals totals = engine->read();
    all.events.insert(all.events.begin(), totals.events.begin(), totals.events.end());
    all.losses += totals.losses;
    snapshot.sampled |= engine->rows_are_sampled();
  });
  if (hotplug_) all.losses.gaps += hotplug_->count_gaps();
  snapshot.weights = ledger_->take_weights();
  all.losses.stacks += ledger_->lost_stacks();
  if (symbolizer_) snapshot.profile = ledger_->take_profile(symbolizer_->take_code(), has_callers_);

  if (all.losses.throttles > 0 && engines_.front()->throttling_loses_counts() &&
      !std::exchange(warned_of_throttling_, true))
    messages_.warn(
        "an event that is throttled does not count, so totals may fall short; "
        "`perftally stat` counts without sampling");
  return snapshot;
}

Snapshot Session::snapshot() {
  const std::lock_guard lock(mutex_);
  follow_cpus();
  Snapshot snapshot = read_totals();
  snapshot.rows = ledger_->rows();
  return snapshot;
}

void Session::forget_idle_rows() {
  const std::lock_guard lock(mutex_);
  ledger_->forget_idle_rows();
}

MapUse Session::map_use() {
  const std::lock_guard lock(mutex_);
  return engines_.front()->map_use();
}

Snapshot Session::finish() {
  collector_.reset();
  follow_cpus();
  for (const auto& engine : engines_) engine->stop();
  Snapshot snapshot = read_totals();
  snapshot.rows = std::move(*ledger_).take_rows();
  return snapshot;
}

}  // namespace perftally
