// Implements -D and --control for `stat`: keeps only what each event counted while it was enabled.
#pragma once

#include "session/interval_stream.h"

namespace perftally {

// The counters never stop. The filter drops the deltas between snapshots for which an event was
// disabled, so pausing works the same with every engine, and rows still add up to the total.
// Unlike in perf, a disabled event therefore keeps its hardware counter.
class EnabledFilter {
 public:
  explicit EnabledFilter(bool enabled) : enabled_(enabled) {}

  // A change applies to the intervals that are added after it.
  void set_all(bool enabled);
  // Enables or disables one event. `column` is the index of that event's count in each row.
  void set(std::size_t column, bool enabled) { overrides_[column] = enabled; }

  // The interval must hold no weights and no stacks.
  void add_interval(Interval interval);
  // Returns what was kept since the previous call. Its elapsed time is the time for which any event
  // was enabled. At least one interval must have been added since that call.
  Snapshot take();
  // The end of the last interval, which includes the pauses.
  std::uint64_t elapsed_ns() const { return elapsed_ns_; }

 private:
  bool is_enabled(std::size_t column) const;

  bool enabled_;
  std::map<std::size_t, bool> overrides_;
  std::uint64_t elapsed_ns_ = 0;
  std::optional<Snapshot> kept_;
};

}  // namespace perftally
