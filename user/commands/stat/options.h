// The options of `stat`: perf stat's, beside those that our commands share.
#pragma once

#include "cli/options/options.h"
#include "commands/stat/metrics.h"
#include "commands/stat/perf_stat.h"
#include "metrics/metric_list.h"

namespace perftally {

struct StatOptions {
  MeasureOptions measure;
  SharedFlags flags;
  // Empty if every output has one of our own formats.
  std::optional<PerfLayout> layout;
  // The outputs of this format get that layout in its place.
  Format layout_format = Format::kTable;
  MetricList metrics;
  MetricsShown metrics_shown = MetricsShown::kNone;
  // 0 for runs without end, each printed by itself.
  std::uint64_t runs = 1;
  bool starts_disabled = false;
  std::optional<std::string> control;
  // Lines of shell, to run in this order.
  std::vector<std::string> before;
  std::vector<std::string> after;
  bool syncs = false;
  bool scales = true;
  bool summary = false;
  bool appends = false;
  bool quiet = false;
};

// Empty if it printed the help.
std::optional<StatOptions> parse_stat(std::span<const std::string> arguments);

}  // namespace perftally
