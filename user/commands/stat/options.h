// The options of `stat`: the shared ones, and those of `perf stat`.
#pragma once

#include "cli/options/options.h"
#include "commands/stat/perf_stat.h"
#include "commands/stat/result_writer.h"
#include "metrics/metric_list.h"

namespace perftally {

struct StatOptions {
  MeasureOptions measure;
  SharedFlags flags;
  // Set if any output uses one of perf's formats.
  std::optional<PerfLayout> layout;
  // The outputs that have this format are written with `layout` instead.
  Format layout_format = Format::kTable;
  MetricList metrics;
  MetricsShown metrics_shown = MetricsShown::kNone;
  // The value of -r. 0 repeats forever, and prints each run separately.
  std::uint64_t runs = 1;
  bool starts_disabled = false;
  std::optional<std::string> control;
  // The shell commands of --pre and --post, in the order given.
  std::vector<std::string> pre_commands;
  std::vector<std::string> post_commands;
  bool syncs = false;
  bool scales = true;
  bool summary = false;
  bool appends = false;
  bool quiet = false;
};

// Empty if it printed the help.
std::optional<StatOptions> parse_stat(std::span<const std::string> arguments);

}  // namespace perftally
