// The options of `perftally top`.
#pragma once

#include "cli/options/options.h"
#include "commands/top/view.h"
#include "metrics/metric_list.h"

namespace perftally {

struct TopOptions {
  // The schedule always has an interval, and the request always has a clock event.
  MeasureOptions measure;
  MetricList metrics;
  // The sort column is still as the user typed it. See find_column().
  TopView view;
};

// Empty if it printed the help.
std::optional<TopOptions> parse_top(std::span<const std::string> arguments);

}  // namespace perftally
