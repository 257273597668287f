// Follows the code that the target's processes map, and tells a Symbolizer.
#pragma once

#include <deque>
#include <unordered_set>

#include "engine/sample_rings.h"
#include "host/tasks.h"
#include "perf/decoder.h"
#include "symbols/symbolizer.h"

namespace perftally {

class MappingWatch {
 public:
  // With `whole_cpus` it opens nothing on the target, which needs the right to count whole CPUs.
  // For `before_jit_look`, see Symbolizer::poll().
  MappingWatch(
      const Plan& plan, Symbolizer& symbolizer, bool whole_cpus,
      std::function<void(Pid)> before_jit_look = [](Pid) {});

  // Before the first sample.
  void start();
  // Each record wakes the reader, so that a file is opened before its process has gone.
  std::vector<int> ring_fds() const { return rings_.wake_fds(); }
  // Those, and the timer of the symbolizer's polls.
  std::vector<int> wake_fds() const;
  void collect();
  // Records wait for follow_until(), which should then be called soon.
  bool is_crowded() const;

  // Brings the symbolizer to that time, which was before the last collect().
  void follow_until(std::uint64_t time_ns);
  // For a CPU that has come online.
  void watch(Cpu cpu);

  std::uint64_t now_ns() const { return clock_.now_ns(); }
  Symbolizer& symbolizer() const { return symbolizer_; }

 private:
  void open_tracker(Tid tid, Cpu cpu);
  bool is_of_target(const Record& record);
  void set_timer();

  Target target_;
  Symbolizer& symbolizer_;
  std::function<void(Pid)> before_jit_look_;
  RecordClock clock_;
  Fd timer_;
  // When it fires, by the clock of the records.
  std::uint64_t timer_ns_ = UINT64_MAX;
  bool can_free_memory_ = false;
  OpenMode mode_;
  SampleRings rings_;
  RecordLayout layout_;
  std::vector<OpenGroup> trackers_;
  // Of a target of tasks, and all that they have started.
  std::unordered_set<Pid> processes_;
  // Another ring may yet deliver a record that precedes these.
  std::vector<Record> unsettled_;
  std::deque<Record> waiting_;
};

}  // namespace perftally
