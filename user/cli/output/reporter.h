// Turns the snapshots of `record` and `report` into reports, and writes them to every output.
#pragma once

#include "cli/options/options.h"
#include "cli/output/report_warnings.h"

namespace perftally {

class Reporter {
 public:
  // Called with each report, and the index of the event that the formats show by default.
  using Observer = std::function<void(const Report&, std::size_t event)>;

  Reporter(const View& view, bool by_interval, Destinations& destinations, Observer observer = {});

  // Leaves everything up to this snapshot out of later reports.
  void skip(Snapshot snapshot);
  // Throws ReportedError once every output has failed.
  void print_interval(const RunInfo& run, Snapshot snapshot);
  void print_last(const RunInfo& run, Snapshot snapshot);
  // Prints a finished report, such as one that was read from a pprof file.
  void print(const Report& report);

 private:
  const View& view_;
  bool by_interval_;
  Destinations& destinations_;
  Observer observer_;
  ReportWarnings warnings_;
  Snapshot previous_;
  std::uint64_t skipped_ns_ = 0;
  bool first_ = true;
};

}  // namespace perftally
