// Reads the side-band records (mmap, comm, fork and exit) of the target's processes, and passes
// them to a Symbolizer in time order. Every engine that keeps stacks has one.
#pragma once

#include <deque>
#include <unordered_set>

#include "engine/sample_rings.h"
#include "host/tasks.h"
#include "symbols/symbolizer.h"

namespace perftally {

class SidebandReader {
 public:
  // With `whole_cpus`, it opens its events on CPUs and not on the target, which needs the
  // privileges for that.
  SidebandReader(const Plan& plan, Symbolizer& symbolizer, bool whole_cpus);

  // Call it before the first sample is taken.
  void start();
  // Each record wakes the reader, so that a file is opened before its process has gone.
  std::vector<int> ring_fds() const { return rings_.wake_fds(); }
  // Returns ring_fds(), and the timer for the symbolizer's polls.
  std::vector<int> wake_fds() const;
  void collect();
  // Whether follow_until() should be called soon, because it would free much memory.
  bool is_above_watermark() const;

  // Passes the records up to that time to the symbolizer. The time must precede the last collect().
  void follow_until(std::uint64_t time_ns);
  // Starts reading on a CPU that has come online.
  void watch(Cpu cpu);

  std::uint64_t now_ns() const { return clock_.now_ns(); }
  Symbolizer& symbolizer() const { return symbolizer_; }

 private:
  void open_sideband_event(Tid tid, Cpu cpu);
  bool is_of_target(const Record& record);
  void set_timer();

  Target target_;
  Symbolizer& symbolizer_;
  RecordClock clock_;
  Fd timer_;
  // When the timer fires, in the records' clock.
  std::uint64_t timer_ns_ = UINT64_MAX;
  bool can_free_memory_ = false;
  OpenMode mode_;
  SampleRings rings_;
  std::vector<OpenGroup> sideband_events_;
  // For a task target: its processes and all their descendants.
  std::unordered_set<Pid> processes_;
  std::deque<Record> waiting_;
};

}  // namespace perftally
