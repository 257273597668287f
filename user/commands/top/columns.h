// The columns of values in `top`: CPU time in percent, the rates of events, and metrics.
#pragma once

#include "metrics/metrics.h"

namespace perftally {

inline constexpr std::string_view kCpuColumn = "cpu%";

class TopColumns {
 public:
  struct Column {
    enum class Kind { kCpu, kEvent, kMetric };

    Kind kind;
    // Among the run's events, or among the metrics.
    std::size_t index;
    // No other column has the same.
    std::string name;
    // Another name that a user may know it by.
    std::string alias;
    // Such as "/s" or "MiB/s".
    std::string unit;
    // Only for a built-in metric.
    std::optional<int> decimals;
  };

  // What the user asked for comes first, after the CPU time.
  TopColumns(const MetricList& list, const std::vector<EventInfo>& events);

  const std::vector<Column>& all() const { return columns_; }
  // For each of all().
  std::vector<Figure> values(const Sheet& sheet, RowOrTotal row) const;
  // The same for a sum of rows, with a cell for each column of the sheet.
  std::vector<Figure> values_of_sum(const Sheet& sheet, std::span<const Tally> cells) const;
  // Without metrics, which mean nothing there.
  std::vector<Figure> unattributed(const Sheet& sheet) const;

 private:
  void add(Column column);
  void add_event(std::size_t index, const EventInfo& event);
  void add_metrics(bool unasked, const std::vector<EventInfo>& events);

  Metrics metrics_;
  std::vector<Column> columns_;
};

}  // namespace perftally
