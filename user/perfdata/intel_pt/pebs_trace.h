// Turns the PEBS records in Intel PT data (perf's aux-output) into samples. It does not decode
// branches.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "model/records/records.h"
#include "perfdata/intel_pt/pebs_scanner.h"
#include "perfdata/perf_data_info.h"

namespace perftally {

// The header of a PERF_RECORD_AUXTRACE, which carries one chunk of one AUX ring buffer.
struct AuxBuffer {
  std::uint64_t offset = 0;
  std::uint64_t reference = 0;
  std::uint32_t ring = 0;
  Tid tid = kAnyTask;
  Cpu cpu = kAnyCpu;
};

// One PEBS record. It is trivially copyable, because TimeQueue stores it as bytes.
struct PebsSample {
  // In the clock of the file's other records.
  std::uint64_t time_ns = 0;
  // The thread and CPU of its ring buffer.
  Tid tid = kAnyTask;
  Cpu cpu = kAnyCpu;
  PebsItems items;
};

class PebsTrace {
 public:
  // `info` is the private words of an Intel PT PERF_RECORD_AUXTRACE_INFO. `file_info` must outlive
  // this object.
  PebsTrace(const PerfDataInfo& file_info, std::span<const std::uint64_t> info);

  // Whether an event of the file writes its samples into the trace.
  static bool is_wanted(const PerfDataInfo& file_info);

  // These two take the trace in the order of the file. A buffer comes in pieces of any size.
  void begin(const AuxBuffer& buffer);
  void scan(std::span<const std::byte> piece, const std::function<void(const PebsSample&)>& emit);

  // These two take the file's records, and what scan() has emitted, merged in time order.
  void follow(const Record& record);
  void deliver(const PebsSample& sample, const std::function<void(const Record&)>& emit);

  // Counts the records that were incomplete or matched no event, and the undecodable ranges.
  std::uint64_t lost() const;

 private:
  struct Ring {
    AuxBuffer buffer;
    // The bytes of that buffer that have been scanned.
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

  const PerfDataInfo& file_info_;
  Clock clock_;
  bool has_switches_ = false;
  // The trace consists of AUX snapshots, which may overlap.
  bool is_snapshots_ = false;
  bool is_per_cpu_ = false;
  // Set if just one event writes into the trace.
  std::optional<EventId> only_event_;

  std::map<std::uint32_t, Ring> rings_;
  Ring* ring_ = nullptr;

  std::map<Cpu, Task> running_;
  std::map<Tid, Pid> processes_;
  // The key is the ring buffer's CPU or thread, and the index of the hardware counter.
  std::map<std::pair<std::int32_t, std::uint64_t>, EventId> slots_;
  std::uint64_t last_time_ns_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace perftally
