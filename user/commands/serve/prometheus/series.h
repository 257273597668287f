// Adds up the intervals of a run without end into a bounded number of series that never fall.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/wide.h"
#include "model/report.h"

namespace perftally {

// A histogram whose bounds are the same in every series and at every time, so that they add up.
struct FixedHistogram {
  static constexpr std::size_t kBounds = 14;
  // 7, 15, 31 and so on. A bucket of Histogram ends at each.
  static constexpr std::uint64_t bound(std::size_t index) { return (8ULL << index) - 1; }

  // Not cumulative. The last is for what lies above every bound.
  std::array<std::uint64_t, kBounds + 1> counts{};
  Wide sum = 0;

  FixedHistogram& operator+=(const FixedHistogram& other);
  FixedHistogram& operator+=(const Histogram& other);
};

// What a series holds of one event.
struct SeriesCell {
  // Scaled for multiplexing. The cycles of a large machine pass 64 bits within a year.
  Wide count = 0;
  // False until a counter has run for it.
  bool is_known = false;
  // It was enabled for so long since its counter last ran.
  std::uint64_t waited_ns = 0;
  // One for each of kWeightFields, from its first weight on.
  std::vector<FixedHistogram> weights;

  SeriesCell& operator+=(const SeriesCell& other);
};

// For each event: the named series + `other` + `unattributed` = `overall`.
class SeriesTable {
 public:
  struct Limits {
    // With `other`.
    std::size_t max_series = 1000;
    // A series that has gained nothing for so long gives way when there is no room for a new one.
    std::uint64_t idle_ns = 300'000'000'000;
  };
  struct Series {
    // By event.
    std::vector<SeriesCell> cells;
    std::uint64_t gained_ns = 0;
    // The row that it last counted from, by the `first_event` of that row's intervals.
    std::map<std::size_t, RowId> rows;
  };
  struct EventSums {
    EventInfo info;
    Status status = Status::kNotCounted;
    // It does not come from the series.
    SeriesCell overall;
    SeriesCell unattributed;
    SeriesCell other;
    // The part of `other` that was once in a series of its own.
    SeriesCell retired;
    Wide enabled_ns = 0;
    Wide running_ns = 0;
    // How many intervals lacked some of its counts.
    std::map<Incomplete, std::uint64_t> incomplete;
  };
  // Rows that get the same name are one series. A ledger's overflow rows go to `other`.
  using Namer = std::function<std::string(const RowLabel&)>;

  SeriesTable(const std::vector<EventInfo>& events, Limits limits, Namer name_of);

  // The interval's events are the table's from `first_event` on. It ended at `time_ns`.
  void add(const Report& interval, std::size_t first_event, std::uint64_t time_ns);

  // One row for each series, sorted. While a ledger keeps these, no flood of other rows can send a
  // series' counts to `other`.
  std::vector<RowId> rows_of_series(std::size_t first_event) const;

  const std::vector<EventSums>& events() const { return events_; }
  const std::map<std::string, Series>& series() const { return series_; }
  const Limits& limits() const { return limits_; }
  const Losses& losses() const { return losses_; }
  std::uint64_t retirements() const { return retirements_; }
  // How often a row went to `other` for want of room.
  std::uint64_t overflows() const { return overflows_; }

 private:
  // For each row, its series, or null for `other`.
  std::vector<Series*> place_rows(const Report& interval, std::uint64_t time_ns);
  // Retires up to that many, those that have been idle for longest.
  void retire(std::size_t wanted, std::uint64_t time_ns);
  void add_event(const Report& interval, const EventResult& event, std::size_t index,
                 const std::vector<Series*>& places);

  Limits limits_;
  Namer name_of_;
  std::vector<EventSums> events_;
  std::map<std::string, Series> series_;
  Losses losses_;
  std::uint64_t retirements_ = 0;
  std::uint64_t overflows_ = 0;
};

}  // namespace perftally
