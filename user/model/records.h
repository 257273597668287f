// The perf records that accounting needs, decoded.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "model/keys.h"
#include "model/tally.h"

namespace perftally {

// The running total of one event, from PERF_SAMPLE_READ.
struct CounterValue {
  EventId id{};
  std::uint64_t count = 0;
};

struct SampleRecord {
  EventId id{};
  Cpu cpu = kAnyCpu;
  std::optional<std::uint64_t> period;
  std::vector<CounterValue> values;
  // The 64 bits of weight, in either layout.
  std::uint64_t weight = 0;
  std::uint64_t data_source = 0;
  std::uint64_t address = 0;
  // One of PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_USER and the like.
  std::uint16_t mode = 0;
};

struct ForkRecord {
  Tid parent{};
  // perf tells the threads that were running before it began in the same way.
  bool is_made_up = false;
};

struct CommRecord {
  Comm comm;
  bool is_exec = false;
};

struct ExitRecord {};

// The last values of a thread's inherited events, which the kernel writes at its exit.
struct ReadRecord {
  std::vector<CounterValue> values;
};

struct LostRecord {
  std::uint64_t count = 0;
  // perf ends a file with each event's losses, which the kernel's own records have mostly told.
  bool is_summary = false;
};

struct ThrottleRecord {
  EventId id{};
  // Of the very copy that stopped, where `id` is its parent's.
  EventId stream{};
  bool ends = false;
};

// From now on the record's thread runs on this CPU. Tid -1 is a thread that was not recorded.
struct RunningRecord {
  Cpu cpu = kAnyCpu;
};

// The hardware counter that an event has on a CPU, while it writes its samples into a trace.
struct CounterSlotRecord {
  EventId id{};
  Cpu cpu = kAnyCpu;
  std::uint64_t slot = 0;
};

// One counter's running totals in a file of `perf stat record`.
struct StatRecord {
  EventId id{};
  Cpu cpu = kAnyCpu;
  Tally reading;
};

// Ends the StatRecords of one interval. Its time counts from the start of the run.
struct StatRoundRecord {};

// A kind that accounting does not need, such as a mapping.
struct OtherRecord {};

struct Record {
  std::uint64_t time_ns = 0;
  Pid pid{};
  Tid tid{};
  std::variant<SampleRecord, ForkRecord, CommRecord, ExitRecord, ReadRecord, LostRecord,
               ThrottleRecord, RunningRecord, CounterSlotRecord, StatRecord, StatRoundRecord,
               OtherRecord>
      body;
};

}  // namespace perftally
