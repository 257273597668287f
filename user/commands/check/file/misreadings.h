// Adds up a recording's samples by event and tid: rightly, and in each way that tools get wrong.
#pragma once

#include <array>
#include <map>

#include "model/records/sample_account.h"

namespace perftally {

// Where two fit alike, the first is the likelier. A difference wraps around 2^64 unless falls are
// dropped.
enum class Misreading {
  kAcrossReuse,
  kAcrossReuseWithoutFalls,
  kByIdAlone,
  kByIdAloneWithoutFalls,
  kByTidAlone,
  kRunningTotals,
  kPeriodField,
  kWithoutFirstValue,
  kSampleCount,
  kCount,
};

// What such a tool does, as in "it ...".
std::string_view describe(Misreading misreading);

class Misreadings {
 public:
  // One of the threads that had a tid.
  struct Life {
    ThreadSerial serial{};
    Comm comm;
    std::uint64_t period = 0;
  };

  struct Cell {
    Pid pid{};
    std::vector<Life> lives;
    std::array<std::uint64_t, static_cast<std::size_t>(Misreading::kCount)> wrong{};
    // The differences by (id, tid) that wrap around.
    std::uint64_t wraps = 0;
    // Values below the one before in their series, with no birth or exit between, and by how much.
    std::uint64_t falls = 0;
    std::uint64_t fallen = 0;

    std::uint64_t period() const;
    std::uint64_t& as(Misreading way) { return wrong[static_cast<std::size_t>(way)]; }
    std::uint64_t as(Misreading way) const { return wrong[static_cast<std::size_t>(way)]; }
  };
  using Cells = std::map<std::pair<std::size_t, Tid>, Cell>;

  // Takes each record, just after the accounting.
  void observe(const Record& record, const SampleAccount::Outcome& outcome);

  // By event and tid.
  const Cells& cells() const { return cells_; }

 private:
  struct Last {
    std::uint64_t count = 0;
    // How many births and exits its tid had seen.
    std::uint64_t changes = 0;
  };

  void observe_value(const Record& record, const SampleRecord& sample, const CounterValue& value,
                     const SampleAccount& account);

  Cells cells_;
  std::unordered_map<Tid, std::uint64_t> changes_;
  std::unordered_map<EventId, std::uint64_t> by_id_;
  std::map<std::pair<EventId, Tid>, Last> by_id_and_tid_;
  std::map<std::pair<std::size_t, Tid>, std::uint64_t> by_tid_;
};

}  // namespace perftally
