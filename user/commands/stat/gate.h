// Keeps, of a run's running totals, what each event counted while it was enabled.
#pragma once

#include "model/snapshot.h"

namespace perftally {

// The counters themselves never stop, so every engine pauses alike, and rows still reconcile.
class Gate {
 public:
  explicit Gate(bool open) : open_(open) {}

  // These hold from the snapshot that was passed last.
  void set_all(bool open);
  void set(std::size_t column, bool open) { exceptions_[column] = open; }

  // The snapshots hold no weights and no stacks. After the last, none may follow.
  void pass(Snapshot snapshot, bool is_last = false);
  // What got through since the last call. Its time is that in which any event was enabled. Needs a
  // snapshot since then.
  Snapshot take();
  // That of the last snapshot, so with the pauses.
  std::uint64_t elapsed_ns() const { return elapsed_ns_; }

 private:
  bool is_open(std::size_t column) const;

  bool open_;
  std::map<std::size_t, bool> exceptions_;
  std::uint64_t elapsed_ns_ = 0;
  Snapshot previous_;
  std::optional<Snapshot> kept_;
};

}  // namespace perftally
