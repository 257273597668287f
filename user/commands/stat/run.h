// One run of `stat`: its pauses, its intervals, and what it counted in all.
#pragma once

#include "cli/output/caveats.h"
#include "cli/run/run.h"
#include "commands/stat/control.h"
#include "commands/stat/gate.h"
#include "commands/stat/printer.h"

namespace perftally {

class StatRun {
 public:
  // `control` may be null. All must outlive it.
  StatRun(const StatOptions& options, Run& run, Control* control, StatPrinter& printer,
          Caveats& caveats);

  // For a run that has started. Prints each interval but the last, and stops the counting.
  Waiter::Wake count();
  // Prints the last interval, if there are any. The result then has rows only for a summary.
  Sheet conclude();

 private:
  void announce(const std::string& text) const;
  void end_delay();
  void obey();
  void turn(bool on, const std::string& event);
  void drop_unknown_times(Snapshot& delta, bool is_interval) const;
  Report report_of(Snapshot delta, bool is_interval) const;
  void print_interval();

  const StatOptions& options_;
  Run& run_;
  Control* control_;
  StatPrinter& printer_;
  Caveats& caveats_;
  Gate gate_;
  bool delayed_;
  // How long the delay really took.
  std::uint64_t delay_ns_ = 0;
  // The sum of the intervals that were printed.
  Snapshot whole_;
  std::optional<Sheet::Usage> usage_;
};

}  // namespace perftally
