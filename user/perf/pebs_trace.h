// Makes samples of the PEBS records that Intel PT data holds. It decodes no branches.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "model/records.h"
#include "perf/file_facts.h"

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
};

}  // namespace perftally
