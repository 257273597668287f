#include "commands/serve/restarting_stream.h"

#include <algorithm>

#include "base/error.h"
#include "session/session.h"

namespace perftally {
namespace {

class SessionCounters : public Counters {
 public:
  SessionCounters(const Request& request, std::size_t max_rows, const Messages& messages)
      : target_(planned_target(request)), sysfs_(request.sysfs), session_(request, messages) {
    session_.limit_rows(max_rows);
    session_.start();
  }

  const RunInfo& info() const override { return session_.info(); }
  MapUsage map_use() override { return session_.map_use(); }
  CpuCoverage cpu_coverage() override {
    return read_cpu_coverage(target_, sysfs_, session_.missing_cpus());
  }
  Snapshot snapshot() override { return session_.snapshot(); }
  void forget_idle_rows(std::span<const RowId> kept) override { session_.forget_idle_rows(kept); }

 private:
  Target target_;
  std::string sysfs_;
  Session session_;
};

// A session's running totals have 64 bits.
bool nears_overflow(const Tally& total) {
  return std::max({total.count, total.enabled_ns, total.estimate}) > UINT64_MAX / 8 * 7;
}

bool is_same_event(const EventInfo& a, const EventInfo& b) {
  return a.name == b.name && a.unit == b.unit && a.scale == b.scale && a.user_only == b.user_only;
}

}  // namespace

OpenCounters session_opener(Request request, std::size_t max_rows, Messages messages) {
  return [request = std::move(request), max_rows, messages = std::move(messages)] {
    return std::make_unique<SessionCounters>(request, max_rows, messages);
  };
}

RestartingStream::RestartingStream(OpenCounters open)
    : open_(std::move(open)),
      counters_(open_()),
      info_(counters_->info()),
      intervals_(*counters_) {}

void RestartingStream::reopen() {
  counters_.reset();
  std::unique_ptr<Counters> counters = open_();
  if (!std::ranges::equal(counters->info().events, info_.events, is_same_event))
    throw Error("the events no longer mean what they did at the start", "restart perftally");
  counters_ = std::move(counters);
  intervals_ = IntervalStream(*counters_);
  ++restarts_;
}

Report RestartingStream::next(std::span<const RowId> kept) {
  try {
    if (!counters_) reopen();
    Report interval = reconcile(counters_->info(), intervals_.next(kept).delta);
    if (std::ranges::any_of(intervals_.totals().events, nears_overflow)) reopen();
    return interval;
  } catch (...) {
    counters_.reset();
    throw;
  }
}

}  // namespace perftally
