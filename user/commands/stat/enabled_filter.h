// Implements -D and --control for `stat`: keeps only what each event counted while it was enabled.
#pragma once

#include "model/snapshot.h"

namespace perftally {

// The counters never stop. The filter drops the deltas between snapshots for which an event was
// disabled, so pausing works the same with every engine, and rows still add up to the total.
// Unlike in perf, a disabled event therefore keeps its hardware counter.
class EnabledFilter {
 public:
  explicit EnabledFilter(bool enabled) : enabled_(enabled) {}

  // A change takes effect from the snapshot that was added last.
  void set_all(bool enabled);
  void set(std::size_t column, bool enabled) { overrides_[column] = enabled; }

  // The snapshot must hold no weights and no stacks. No snapshot may follow the last.
  void add_snapshot(Snapshot snapshot, bool is_last = false);
  // Returns what was kept since the previous call. Its elapsed time is the time for which any event
  // was enabled. At least one snapshot must have been added since that call.
  Snapshot take();
  // The elapsed time of the last snapshot, which includes the pauses.
  std::uint64_t elapsed_ns() const { return elapsed_ns_; }

 private:
  bool is_enabled(std::size_t column) const;

  bool enabled_;
  std::map<std::size_t, bool> overrides_;
  std::uint64_t elapsed_ns_ = 0;
  Snapshot previous_;
  std::optional<Snapshot> kept_;
};

}  // namespace perftally
