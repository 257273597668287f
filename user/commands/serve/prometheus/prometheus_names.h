// What events and rows are called in Prometheus.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace perftally {

// The metrics of one event.
struct MetricName {
  // Such as "cpu_clock". No two events of a run have the same.
  std::string stem;
  // Such as "_seconds_total".
  std::string ending;
  // One count, in the base unit that the ending names.
  double factor = 1;

  // `part` is empty for the series, or one of the three below.
  std::string of_count(std::string_view part = {}) const;
  std::string of_weights(std::string_view field, std::string_view part = {}) const;
};

inline constexpr std::string_view kOverallPart = "overall_";
inline constexpr std::string_view kUnattributedPart = "unattributed_";
inline constexpr std::string_view kRetiredPart = "retired_";

std::vector<MetricName> name_metrics(const std::vector<EventInfo>& events);

// name="value", for a value of any bytes.
std::string prometheus_label(std::string_view name, std::string_view value);
// The labels of a row, with commas between. None is empty, and they are never other_labels().
std::string series_labels(const Keys& keys, const RowLabel& row);
std::string other_labels(const Keys& keys);

}  // namespace perftally
