// A sheet of `stat` in our own formats: its report, with metrics and the spread of several runs.
#pragma once

#include "formats/writer.h"
#include "metrics/metrics.h"

namespace perftally {

// JSON always has the metrics. The table and CSV have what is asked for.
enum class MetricsShown { kNone, kToo, kOnly };

// `first` is as in write_report().
void write_sheet(const Sheet& sheet, const Metrics& metrics, const OutputOptions& options,
                 MetricsShown shown, bool first, const Sink& sink);

// Without a number of its own, a metric gets two, or enough to show three digits.
int metric_decimals(std::optional<int> own, double value);

}  // namespace perftally
