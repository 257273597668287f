// The value columns of `top`: CPU time in percent, the rates of events, and metrics.
#pragma once

#include "metrics/metrics.h"

namespace perftally {

inline constexpr std::string_view kCpuColumn = "cpu%";

class TopColumns {
 public:
  struct Column {
    enum class Kind { kCpu, kEvent, kMetric };

    Kind kind;
    // An index into the run's events, or into the metrics.
    std::size_t index;
    // Unique among the columns.
    std::string name;
    // Another name that --sort accepts.
    std::string alias;
    // Such as "/s" or "MiB/s".
    std::string unit;
    // Only for a built-in metric.
    std::optional<int> decimals;
  };

  // The order is CPU time, then what the user asked for, then the defaults.
  TopColumns(const MetricList& list, const std::vector<EventInfo>& events);

  const std::vector<Column>& all() const { return columns_; }
  // Returns one value for each column of all().
  std::vector<MetricValue> values(const StatResult& stat_result, RowOrTotal row) const;
  // Like values(), for a sum of rows. `cells` holds the summed count of each event, in the same
  // order as a row of the report.
  std::vector<MetricValue> values_of_sum(const StatResult& stat_result,
                                         std::span<const Tally> cells) const;
  // The metrics' values are empty, since they mean nothing for unattributed counts.
  std::vector<MetricValue> unattributed(const StatResult& stat_result) const;

 private:
  void add(Column column);
  void add_event(std::size_t index, const EventInfo& event);
  // Adds either the default metrics or the metrics that the user asked for.
  void add_metrics(bool wants_defaults, const std::vector<EventInfo>& events);

  Metrics metrics_;
  std::vector<Column> columns_;
};

}  // namespace perftally
