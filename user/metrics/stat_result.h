// One block of `stat`'s output: a run, an interval, or the mean of several runs. Metrics take their
// inputs from it.
#pragma once

#include "metrics/formula.h"
#include "metrics/repeated_runs.h"

namespace perftally {

// The index of a row, or none for the totals.
using RowOrTotal = std::optional<std::size_t>;

struct StatResult {
  struct Usage {
    std::uint64_t user_ns = 0;
    std::uint64_t system_ns = 0;
  };

  Report report;
  // Set if the report is a mean.
  std::optional<RunStatistics> statistics;
  // The report is the sum of all earlier intervals (--summary).
  bool is_summary = false;
  // The CPU times of a launched command that ran once.
  std::optional<Usage> usage;

  // The event must have a column.
  const Tally& tally(const EventResult& event, RowOrTotal row) const;
  // The scaled value, in the unit of printed_unit().
  MetricValue value_of(const EventResult& event, RowOrTotal row) const;
  // The value for use in a metric. It is empty if the event is incomplete, or if a row that comes
  // from samples may lack more than 1% of its count.
  MetricValue input(const EventResult& event, RowOrTotal row) const;
  // The standard error of the mean, in percent of the value. perf stat -r prints it as "+- 1.23%".
  // It is 0 for a single run.
  double noise(const EventResult& event, RowOrTotal row) const;
  double seconds() const;
};

// The unit as perf stat prints it: msec for a clock.
std::string printed_unit(const EventInfo& event);

// Makes every value the raw count, even for a multiplexed event (--no-scale).
void disable_scaling(Report& report);

}  // namespace perftally
