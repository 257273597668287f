// The options of `perftally top`.
#pragma once

#include "cli/options/options.h"
#include "commands/top/view.h"
#include "metrics/metric_list.h"

namespace perftally {

struct TopOptions {
  // Its schedule has an interval, and its request a clock.
  MeasureOptions measure;
  MetricList metrics;
  // Its column is still as the user typed it.
  TopView view;
};

// Empty if it printed the help.
std::optional<TopOptions> parse_top(std::span<const std::string> arguments);

}  // namespace perftally
