// One run of `stat`: handles -D and --control, prints the intervals, and returns the totals.
#pragma once

#include "cli/output/report_warnings.h"
#include "cli/run/run.h"
#include "commands/stat/control.h"
#include "commands/stat/enabled_filter.h"
#include "commands/stat/printer.h"

namespace perftally {

class StatRun {
 public:
  // `control` may be null. All arguments must outlive this object.
  StatRun(const StatOptions& options, Run& run, ControlChannel* control, StatPrinter& printer,
          ReportWarnings& warnings);

  // Call it after Run::start(). Prints each interval but the last, and stops counting at the end.
  Waiter::Wake count();
  // Returns the result of the whole run. With -I, this first prints the last interval, and the
  // result has rows only for --summary.
  StatResult finish();

 private:
  void announce(const std::string& text) const;
  void end_delay();
  void handle_control_command();
  void set_enabled(bool on, const std::string& event);
  // Clears the counts of user_time and system_time where the kernel cannot give them for `delta`.
  void drop_unknown_times(Snapshot& delta, bool is_interval) const;
  Report report_of(Snapshot delta, bool is_interval) const;
  void print_interval();

  const StatOptions& options_;
  Run& run_;
  ControlChannel* control_;
  StatPrinter& printer_;
  ReportWarnings& warnings_;
  IntervalStream intervals_;
  EnabledFilter filter_;
  bool delayed_;
  // How long the delay really took.
  std::uint64_t delay_ns_ = 0;
  // The sum of the intervals that were printed.
  Snapshot sum_of_intervals_;
  std::optional<StatResult::Usage> usage_;
};

}  // namespace perftally
