// Writes a result of `stat` in the three formats of `perf stat` 6.12: human-readable, -x and -j.
//
// These details differ from perf on purpose:
// - -x and -j always use a decimal point.
// - A -j line without a metric has the unit "(null)".
// - With -x and -r, a second metric is in the same field as the first.
// - --metric-only has a column for each metric in every line.
// - A miss rate of 0 is shown.
// - With several keys, the fields of each are printed. perf uses only the last key.
#pragma once

#include "formats/writer.h"
#include "metrics/metrics.h"

namespace perftally {

struct PerfLayout {
  enum class Style { kHuman, kSeparated, kJson };

  Style style = Style::kHuman;
  std::string separator;
  bool metrics_only = false;
  // Use the thousands separators of the user's locale, in the human-readable style.
  bool groups_digits = true;
  // Set with -r: each line has a field for the variation between runs.
  bool shows_variation = false;
  // Set by --table, which lists the elapsed time of each run.
  bool lists_runs = false;
  // With -x, the lines of --summary start with the word "summary". --no-csv-summary clears this.
  bool marks_summary = true;
  // Set by --interval-clear.
  bool clears_screen = false;
  // Set if -G names as many cgroups as -e names events. As in perf, each event is then shown only
  // for its own cgroup, unless other options have added events.
  bool pairs_cgroups = false;
};

// What perf's formats print about a run, apart from its counts.
struct PerfRunInfo {
  // Such as "'sleep 1'" or "process id '410'".
  std::string title;
  // The name of each event, as perf would print it.
  std::vector<std::string> names;
  Topology topology;
  // The kernel's number for each die.
  std::map<CpuLocation, Die> dies;
  // Rows that are printed even if they counted nothing.
  std::vector<RowLabel> rows;
  // The cgroups that the user named are printed first, in the order and spelling given.
  CgroupSelection cgroups;
  // Set if there are too many rows to show those that counted nothing.
  bool skips_zeros = false;
};

// `index` is the number of intervals that were written before this result.
void write_perf_stat(StatResult result, const Metrics& metrics, const PerfRunInfo& run_info,
                     const PerfLayout& layout, std::size_t index, const Sink& sink);

}  // namespace perftally
