// Collects what the records of a live check say about each thread: its fork and exit, its samples,
// and its counter values. compare_counts() checks both BPF and the decoder against this.
#pragma once

#include <map>
#include <set>

#include "model/records/sample_aggregator.h"
#include "model/snapshot.h"

namespace perftally {

class ThreadHistory {
 public:
  // One event of one thread.
  struct Cell {
    // The sum of the periods that the decoder gave this thread.
    std::uint64_t decoded = 0;
    // The number of sample records that this event's overflows wrote.
    std::uint64_t samples = 0;
    // The value of each of the thread's counters in its last sample.
    std::map<EventId, std::uint64_t> last;
    // The final value of each exit counter, which is a counter that writes a PERF_RECORD_READ when
    // the thread exits. There is one for each CPU.
    std::map<EventId, std::uint64_t> final;
  };

  // One thread, from its first record to its last. A reused tid has several instances.
  struct ThreadInstance {
    Thread thread;
    // An exec from a thread other than the leader changes the tid.
    Tid first_tid{};
    std::optional<std::uint64_t> fork_ns;
    std::optional<std::uint64_t> exit_ns;
    // The kernel removed its events during an exec, before the program was mapped. That happens for
    // a setuid program.
    bool outlived_events = false;
    // The position of its last record among all records.
    std::uint64_t end = 0;
    std::vector<Cell> cells;
  };

  // `events` is the number of counted events. Events with that index or a higher one are side-band
  // events, and add no counts.
  explicit ThreadHistory(std::size_t events) : by_id_(events) {}

  // Call this for each record, mappings included, right after the SampleAggregator has consumed it.
  void observe(const Record& record, const SampleAggregator::Outcome& outcome);

  const std::map<ThreadSerial, ThreadInstance>& instances() const { return instances_; }
  // Returns the last sampled value of each of the event's counters, in any thread.
  const std::map<EventId, std::uint64_t>& last_by_id(std::size_t event) const {
    return by_id_[event];
  }

 private:
  std::uint64_t records_ = 0;
  // The threads that have begun an exec, but have not mapped the new program yet.
  std::set<Tid> in_exec_;
  std::map<ThreadSerial, ThreadInstance> instances_;
  // One map for each event.
  std::vector<std::map<EventId, std::uint64_t>> by_id_;
};

// Matches BPF's rows with the threads seen in the records. A tid may be reused, so the match is by
// tid and then by order of exit. It is made once, and serves all events of a live check. It points
// into the ThreadHistory, which must outlive it.
class ThreadPairs {
 public:
  // The threads that had one tid, as rows and as seen in the records, both in order of exit.
  struct ThreadsWithTid {
    std::vector<std::size_t> rows;
    std::vector<const ThreadHistory::ThreadInstance*> instances;
  };

  ThreadPairs(const Rows& rows, const ThreadHistory& history);

  const std::map<Tid, ThreadsWithTid>& by_tid() const { return by_tid_; }
  // Returns when the last thread of the same process exited, or UINT64_MAX if some thread of the
  // process never exited.
  std::uint64_t end_of_process(const ThreadHistory::ThreadInstance& instance) const;

 private:
  std::map<Tid, ThreadsWithTid> by_tid_;
  // The key is the pid and the time at which the process was created.
  std::map<std::pair<Pid, std::uint64_t>, std::uint64_t> last_exits_ns_;
};

std::uint64_t sum_of(const std::map<EventId, std::uint64_t>& values);

}  // namespace perftally
