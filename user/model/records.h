// The perf records that accounting needs, decoded.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "model/keys.h"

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
};

struct ForkRecord {
  Tid parent{};
};

struct CommRecord {
  Comm comm;
};

struct ExitRecord {};

struct LostRecord {
  std::uint64_t count = 0;
};

struct ThrottleRecord {};

struct Record {
  std::uint64_t time_ns = 0;
  Pid pid{};
  Tid tid{};
  std::variant<SampleRecord, ForkRecord, CommRecord, ExitRecord, LostRecord, ThrottleRecord> body;
};

}  // namespace perftally
