// Watches the reading of a recording: it shows a progress bar, and ends the reading on a signal.
#pragma once

#include "cli/signals.h"
#include "perfdata/recording.h"

namespace perftally {

class ReadingWatch {
 public:
  // Both must outlive this.
  ReadingWatch(Recording& recording, const Signals& signals);
  ReadingWatch(const ReadingWatch&) = delete;
  ReadingWatch& operator=(const ReadingWatch&) = delete;

  // The signal that cut the reading short, or 0.
  int signal() const { return stopped_ ? signal_ : 0; }
  // Calls `read`. A file that a signal has cut short may look empty or damaged, which is no error.
  void run(const std::function<void()>& read) const;

 private:
  bool pulse(const Progress& progress);

  const Signals& signals_;
  std::uint64_t next_draw_ns_;
  int signal_ = 0;
  std::uint64_t signal_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace perftally
