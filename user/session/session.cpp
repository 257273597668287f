#include "session/session.h"

#include "base/clock.h"
#include "session/choice.h"
#include "session/vetting.h"

namespace perftally {

Session::Session(const Request& request, const Messages& messages) {
  const VettedPlan vetted = vet(request, messages);
  ledger_.emplace(request.keys, vetted.plan.events.size());
  ChosenEngine chosen = choose_engine(request.engine, vetted.plan, *ledger_, messages);
  engine_ = std::move(chosen.engine);
  info_ = {.engine = std::string(engine_name(chosen.kind)),
           .keys = request.keys,
           .events = vetted.events,
           .sampling = request.sampling};
}

void Session::start() {
  const std::lock_guard lock(mutex_);
  if (const std::vector<int> fds = engine_->wake_fds(); !fds.empty())
    collector_.emplace(fds, [this] { return collect(); });
  start_ns_ = now_ns();
  engine_->start();
}

bool Session::collect() {
  const std::lock_guard lock(mutex_);
  try {
    engine_->collect();
  } catch (...) {
    failure_ = std::current_exception();
  }
  return !failure_;
}

Snapshot Session::read_totals() {
  if (failure_) std::rethrow_exception(failure_);
  return {.elapsed_ns = now_ns() - start_ns_,
          .totals = engine_->read(),
          .sampled = engine_->rows_are_sampled()};
}

Snapshot Session::snapshot() {
  const std::lock_guard lock(mutex_);
  Snapshot snapshot = read_totals();
  snapshot.rows = ledger_->rows();
  return snapshot;
}

void Session::forget_idle_rows() {
  const std::lock_guard lock(mutex_);
  ledger_->forget_idle_rows();
}

Snapshot Session::finish() {
  collector_.reset();
  engine_->stop();
  Snapshot snapshot = read_totals();
  snapshot.rows = std::move(*ledger_).take_rows();
  return snapshot;
}

}  // namespace perftally
