#include "commands/top/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/strings.h"

namespace perftally {
namespace {

using ColumnKind = TopColumns::Column::Kind;

MetricValue rate_of(const TopColumns::Column& column, const StatResult& stat_result,
                    const Tally& cell) {
  const EventResult& event = stat_result.report.events[column.index];
  if (!event.has_value(cell) || stat_result.report.duration_ns == 0) return std::nullopt;
  const double value = event.scaled(cell);
  if (event.info.is_gauge) return value;
  const double rate = value / stat_result.seconds();
  if (column.kind == ColumnKind::kCpu) return 100 * rate / kNsPerSecond;
  return event.info.unit == "ns" ? rate / kNsPerMs : rate;
}

}  // namespace

TopColumns::TopColumns(const MetricList& list, const std::vector<EventInfo>& events)
    : metrics_(list, events) {
  const auto clock = std::ranges::find_if(events, [](const EventInfo& event) {
    return event.column && event.traits.is_clock && !event.traits.is_uncore;
  });
  const auto clock_index = static_cast<std::size_t>(clock - events.begin());
  if (clock != events.end())
    add({ColumnKind::kCpu, clock_index, std::string(kCpuColumn), clock->name});
  for (const bool wants_defaults : {false, true}) {
    add_metrics(wants_defaults, events);
    for (std::size_t index = 0; index < events.size(); ++index)
      if (index != clock_index && events[index].traits.is_optional == wants_defaults)
        add_event(index, events[index]);
  }
}

void TopColumns::add(Column column) {
  const std::string name = column.name;
  const auto has_same_name = [&](const Column& other) {
    return equals_ignore_case(other.name, column.name);
  };
  for (int number = 2; std::ranges::any_of(columns_, has_same_name); ++number)
    column.name = fmt::format("{}#{}", name, number);
  columns_.push_back(std::move(column));
}

void TopColumns::add_event(std::size_t index, const EventInfo& event) {
  if (event.traits.is_optional && !event.column && event.status_if_unopened != Status::kNotCounted)
    return;
  add({ColumnKind::kEvent, index, event.name + (event.user_only ? ":u" : ""), event.traits.kind,
       (event.unit == "ns" && !event.is_gauge ? "ms" : event.unit) + (event.is_gauge ? "" : "/s")});
}

void TopColumns::add_metrics(bool wants_defaults, const std::vector<EventInfo>& events) {
  const std::vector<Metrics::Metric>& all = metrics_.all();
  for (std::size_t index = 0; index < all.size(); ++index) {
    const MetricDefinition& definition = all[index].definition;
    if (!all[index].is_shown || all[index].is_automatic != wants_defaults) continue;
    const auto is_same_but_asked = [&](const Metrics::Metric& other) {
      return other.is_shown && !other.is_automatic &&
             equals_ignore_case(other.definition.name, definition.name);
    };
    // A clock's default metric would repeat the CPU% column.
    if (wants_defaults &&
        (events[*all[index].event].traits.is_clock || std::ranges::any_of(all, is_same_but_asked)))
      continue;
    add({ColumnKind::kMetric, index, definition.name, "",
         equals_ignore_case(definition.unit, definition.name) ? "" : definition.unit,
         definition.decimals});
  }
}

std::vector<MetricValue> TopColumns::values(const StatResult& stat_result, RowOrTotal row) const {
  const std::vector<MetricValue> metrics = metrics_.values(stat_result, row);
  std::vector<MetricValue> values;
  values.reserve(columns_.size());
  for (const Column& column : columns_) {
    if (column.kind == ColumnKind::kMetric) {
      values.push_back(metrics[column.index]);
      continue;
    }
    const EventResult& event = stat_result.report.events[column.index];
    values.push_back(event.info.column ? rate_of(column, stat_result, stat_result.tally(event, row))
                                       : std::nullopt);
  }
  return values;
}

std::vector<MetricValue> TopColumns::values_of_sum(const StatResult& stat_result,
                                                   std::span<const Tally> cells) const {
  StatResult one{.report = {.duration_ns = stat_result.report.duration_ns,
                            .events = stat_result.report.events,
                            .rows = Rows(cells.size())}};
  one.report.engine = stat_result.report.engine;
  const std::size_t row = one.report.rows.append({});
  std::ranges::copy(cells, one.report.rows.cells(row).begin());
  return values(one, row);
}

std::vector<MetricValue> TopColumns::unattributed(const StatResult& stat_result) const {
  std::vector<MetricValue> values;
  values.reserve(columns_.size());
  for (const Column& column : columns_)
    values.push_back(
        column.kind == ColumnKind::kMetric
            ? std::nullopt
            : rate_of(column, stat_result,
                      {.count = stat_result.report.events[column.index].unattributed}));
  return values;
}

}  // namespace perftally
