// Shows a progress bar once `report` or `check` has read a perf.data file for a second, and stops
// the reading when a signal arrives.
#pragma once

#include "cli/signals.h"
#include "perfdata/recording.h"

namespace perftally {

class ReadProgress {
 public:
  // Both arguments must outlive this object.
  ReadProgress(Recording& recording, const Signals& signals);
  ReadProgress(const ReadProgress&) = delete;
  ReadProgress& operator=(const ReadProgress&) = delete;

  // The signal that cut the reading short, or 0.
  int signal() const { return stopped_ ? signal_ : 0; }
  // Calls `read`. Errors after a signal are ignored, since a partly read file may look damaged.
  void run(const std::function<void()>& read) const;

 private:
  bool on_progress(const Progress& progress);

  const Signals& signals_;
  std::uint64_t next_draw_ns_;
  int signal_ = 0;
  std::uint64_t signal_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace perftally
