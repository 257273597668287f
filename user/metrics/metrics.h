// Ties metrics to the events of a run, and works them out for each row.
#pragma once

#include "metrics/metric_list.h"
#include "metrics/sheet.h"

namespace perftally {

class Metrics {
 public:
  struct Metric {
    // An input is the sum of some events, an earlier metric, or without either the elapsed seconds.
    struct Source {
      // With the factor of each.
      std::vector<std::pair<std::size_t, double>> events;
      std::optional<std::size_t> metric;
    };

    MetricDefinition definition;
    std::vector<Source> sources;
    // The index of the event that it goes with, if it has any among its inputs.
    std::optional<std::size_t> event;
    bool is_shown = true;
    // It is there because its events are.
    bool is_unasked = false;
  };

  // The list's metrics keep their places. The events have been asked for with its inputs.
  Metrics(const MetricList& list, const std::vector<EventInfo>& events);

  const std::vector<Metric>& all() const { return metrics_; }
  // For each of all().
  std::vector<Figure> values(const Sheet& sheet, RowOrTotal row) const;
  // The value of each input of one, given those.
  std::vector<Figure> inputs(const Metric& metric, const Sheet& sheet, RowOrTotal row,
                             std::span<const Figure> values) const;

 private:
  void add_asked(const MetricList::Entry& entry, const std::vector<EventInfo>& events);
  void add_unasked(std::size_t event, const std::vector<EventInfo>& events);

  std::vector<Metric> metrics_;
};

// Whether perf sets the other event against this one: it counts the same modes, and is in the same
// group if this has one.
bool goes_with(const EventInfo& event, const EventInfo& other);

// One message for each assertion that does not hold, or cannot be checked, for the totals.
std::vector<std::string> failed_assertions(const MetricList& list, const Metrics& metrics,
                                           const Sheet& sheet);

}  // namespace perftally
