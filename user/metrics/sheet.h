// What `stat` prints at once: a run, an interval, or the mean of several runs.
#pragma once

#include "metrics/formula.h"
#include "metrics/repeats.h"

namespace perftally {

// The index of a row, or none for the totals.
using RowOrTotal = std::optional<std::size_t>;

struct Sheet {
  struct Usage {
    std::uint64_t user_ns = 0;
    std::uint64_t system_ns = 0;
  };

  Report report;
  // Set if the report is a mean.
  std::optional<Spread> spread;
  // It adds up the intervals before it.
  bool is_summary = false;
  // Of a launched command that ran once.
  std::optional<Usage> usage;

  // The event has a column.
  const Tally& tally(const EventResult& event, RowOrTotal row) const;
  // Scaled, and in the unit of printed_unit().
  Figure figure(const EventResult& event, RowOrTotal row) const;
  // The same, unless it is incomplete, or a row that comes from samples may lack too much of it
  // for a metric.
  Figure input(const EventResult& event, RowOrTotal row) const;
  // The standard deviation of that figure as a mean, in percent of it.
  double noise(const EventResult& event, RowOrTotal row) const;
  double seconds() const;
};

// As perf has it: msec for a clock.
std::string printed_unit(const EventInfo& event);

// Makes each value what was counted, also where the event ran for a part of the time only.
void leave_unscaled(Report& report);

}  // namespace perftally
