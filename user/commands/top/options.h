// The options of `perftally top`.
#pragma once

#include "cli/options/options.h"
#include "commands/top/view.h"
#include "metrics/metric_list.h"

namespace perftally {

struct TopOptions {
  // The schedule always has an interval, and the request always has a clock event.
  MeasureOptions measure;
  // The values of -M, and the metrics that resolve_top_options() makes of them.
  std::vector<std::string> metric_texts;
  MetricList metrics;
  // The sort column is still as the user typed it. See find_column().
  TopView view;
};

void declare_top_options(Parser& parser, TopOptions& options);
// Call it after parsing. Chooses the target and the events, and throws if the options are invalid.
void resolve_top_options(TopOptions& options);

}  // namespace perftally
