// Reads the target's side-band records when the `user` engine counts without sampling. The records
// are the only sign that a setuid program has lost its events (see SetuidWatch). They cost about 2
// us for each CPU at each thread's start.
#pragma once

#include "base/messages.h"
#include "engine/sample_rings.h"
#include "engine/user/setuid_watch.h"
#include "host/tasks.h"

namespace perftally {

class ExecReader {
 public:
  // `descriptors` is how many file descriptors the engine needs with side-band events. The counts
  // need no ring buffer, so if there are too few descriptors, or too little memory for the ring
  // buffers, this warns and returns null.
  static std::unique_ptr<ExecReader> open(const Plan& plan, std::size_t descriptors,
                                          const Messages& messages);
  ExecReader(const Plan& plan, Messages messages);

  // The engine opens the side-band events in this mode, together with its counters.
  const OpenMode& mode() const { return mode_; }
  void connect(const OpenGroup& sideband_event) { records_.connect(sideband_event); }

  std::vector<int> wake_fds() const { return records_.wake_fds(); }
  void collect(SetuidWatch& watch);
  // Call it once the groups have stopped. The kernel writes PERF_RECORD_LOST only with the next
  // record that fits, which may never come, so this asks read() instead.
  void check_for_losses(std::vector<OpenGroup>& groups);

 private:
  void warn_of_losses();

  Messages messages_;
  OpenMode mode_;
  SampleRings records_;
  RecordClock clock_;
  bool has_warned_ = false;
};

}  // namespace perftally
