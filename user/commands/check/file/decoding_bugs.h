// Sums a recording's samples by event and tid, both correctly and with each decoding bug that tools
// are known to have. The audit uses the buggy sums to predict perf's report, and to name the likely
// cause of another tool's wrong row.
#pragma once

#include <array>
#include <map>

#include "model/records/sample_aggregator.h"

namespace perftally {

// Ways to get periods wrong when samples carry running totals (PERF_SAMPLE_READ). describe()
// explains each. If two bugs explain a wrong sum equally well, the bug that is listed first is
// likelier. A negative delta wraps around 2^64, except in the NoNegatives variants, which drop it.
enum class DecodingBug {
  kAcrossReuse,
  kAcrossReuseNoNegatives,
  kByIdAlone,
  kByIdAloneNoNegatives,
  kByTidAlone,
  kRunningTotals,
  kPeriodField,
  kWithoutFirstValue,
  kSampleCount,
  kCount,
};

// Describes the bug in words that follow "the tool likely".
std::string_view describe(DecodingBug bug);

class DecodingBugSums {
 public:
  // One of the threads that had the same tid in turn.
  struct ThreadInstance {
    ThreadSerial serial{};
    Comm comm;
    std::uint64_t period = 0;
  };

  // The sums of one event and one tid.
  struct Cell {
    Pid pid{};
    std::vector<ThreadInstance> instances;
    std::array<std::uint64_t, static_cast<std::size_t>(DecodingBug::kCount)> buggy_sums{};
    // How many deltas by (id, tid) are negative, and so wrap around.
    std::uint64_t wraps = 0;
    // How often a counter decreased with no fork or exit to explain it, and by how much in all.
    std::uint64_t decreases = 0;
    std::uint64_t decreased_by = 0;
    // The latest value of any of its counters.
    std::uint64_t last_count = 0;

    std::uint64_t period() const;
    std::uint64_t& as(DecodingBug bug) { return buggy_sums[static_cast<std::size_t>(bug)]; }
    std::uint64_t as(DecodingBug bug) const { return buggy_sums[static_cast<std::size_t>(bug)]; }
  };
  using Cells = std::map<std::pair<std::size_t, Tid>, Cell>;

  // Call this for each record, right after the SampleAggregator has consumed it.
  void observe(const Record& record, const SampleAggregator::Outcome& outcome);

  const Cells& cells() const { return cells_; }

 private:
  struct LastReading {
    std::uint64_t count = 0;
    // How many forks and exits the tid had seen at this reading.
    std::uint64_t tid_generation = 0;
  };

  void observe_value(const Record& record, const SampleRecord& sample, const CounterValue& value,
                     const SampleAggregator& aggregator);

  Cells cells_;
  std::unordered_map<Tid, std::uint64_t> tid_generations_;
  std::unordered_map<EventId, std::uint64_t> by_id_;
  std::map<std::pair<EventId, Tid>, LastReading> by_id_and_tid_;
};

}  // namespace perftally
