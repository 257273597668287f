// Makes samples of the PEBS records that Intel PT data holds. It decodes no branches.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "model/records/records.h"
#include "perfdata/file_facts.h"
#include "perfdata/intel_pt/pebs_scanner.h"

namespace perftally {

// The head of a PERF_RECORD_AUXTRACE: one stretch of one ring's trace.
struct AuxBuffer {
  std::uint64_t offset = 0;
  std::uint64_t reference = 0;
  std::uint32_t ring = 0;
  Tid tid = kAnyTask;
  Cpu cpu = kAnyCpu;
};

// One PEBS record. It waits for its turn as plain bytes, so it is trivially copyable.
struct PebsSample {
  // In the clock of the file's other records.
  std::uint64_t time_ns = 0;
  // Those of its ring.
  Tid tid = kAnyTask;
  Cpu cpu = kAnyCpu;
  PebsItems items;
};

class PebsTrace {
 public:
  // `info` is the private words of an Intel PT PERF_RECORD_AUXTRACE_INFO. `facts` must outlive
  // this.
  PebsTrace(const FileFacts& facts, std::span<const std::uint64_t> info);

  // Whether an event of the file writes its samples into the trace.
  static bool is_wanted(const FileFacts& facts);

  // These two take the trace in the order of the file. A buffer comes in pieces of any size.
  void begin(const AuxBuffer& buffer);
  void scan(std::span<const std::byte> piece, const std::function<void(const PebsSample&)>& emit);

  // These two take the file's records, and what scan() has emitted, merged in time order.
  void follow(const Record& record);
  void deliver(const PebsSample& sample, const std::function<void(const Record&)>& emit);

  // The records that were torn or had no event, and the stretches of trace that were unreadable.
  std::uint64_t lost() const;

 private:
  struct Ring {
    AuxBuffer buffer;
    // Of that buffer, so far.
    std::uint64_t size = 0;
    PebsScanner scanner;
  };

  struct Task {
    Pid pid{-1};
    Tid tid = kAnyTask;
  };

  struct Clock {
    std::uint64_t shift = 0;
    // 0 if the file does not relate the TSC to its clock.
    std::uint64_t multiplier = 0;
    std::uint64_t zero = 0;
  };

  std::uint64_t time_of(const PebsItems& items, std::uint64_t reference) const;
  void note_slot(const Record& record, const CounterSlotRecord& slot);
  Task task_of(const PebsSample& sample) const;
  std::vector<EventId> ids_of(const PebsSample& sample);

  const FileFacts& facts_;
  Clock clock_;
  bool has_switches_ = false;
  bool is_snapshots_ = false;
  bool is_per_cpu_ = false;
  // Set if just one event writes into the trace.
  std::optional<EventId> only_event_;

  std::map<std::uint32_t, Ring> rings_;
  Ring* ring_ = nullptr;

  std::map<Cpu, Task> running_;
  std::map<Tid, Pid> processes_;
  // By the CPU or thread that has the ring, and the hardware counter.
  std::map<std::pair<std::int32_t, std::uint64_t>, EventId> slots_;
  std::uint64_t last_time_ns_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace perftally
