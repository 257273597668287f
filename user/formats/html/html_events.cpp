#include "formats/html/html_events.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats/escape.h"

namespace perftally {
namespace {

std::string page_histogram(const Histogram& histogram) {
  PageList buckets;
  for (const Histogram::Bucket& bucket : histogram.buckets())
    buckets.add(fmt::format("[{},{}]", bucket.index, bucket.count));
  return fmt::format(R"({{"count":{},"sum":{},"min":{},"max":{},"buckets":{}}})", histogram.count(),
                     histogram.sum(), histogram.min(), histogram.max(), buckets.json());
}

std::uint64_t page_total(const Tally& total) {
  const double full = total.full_count();
  if (total.enabled_ns == 0 || full == static_cast<double>(total.count)) return total.count;
  return static_cast<std::uint64_t>(std::min(std::round(full), 0x1p63));
}

}  // namespace

PageEvent::PageEvent(const Report& report, std::size_t index)
    : report_(report),
      event_(report.events[index]),
      index_(index),
      rows_(report.rows.size()),
      uncovered_(report.rows.size()) {}

void PageEvent::add(const StackLine& line) {
  if (event_.status != Status::kCounted) return;
  const std::uint64_t value = line.values[index_];
  (line.row ? rows_[*line.row] : in_no_row_) += value;
  if (line.stack != kEmptyStack)
    add_stack(line);
  else if (line.row)
    uncovered_[*line.row] += value;
}

void PageEvent::add_stack(const StackLine& line) {
  const auto cell = std::find_if(line.cells.begin(), line.cells.end(), [&](const StackCell& other) {
    return other.key.column == event_.info.column;
  });
  const bool has_cell = cell != line.cells.end();
  values_.add_count(line.values[index_]);
  samples_.add_count(has_cell ? cell->samples : 0);
  if (!event_.weights) return;

  const auto& all = report_.profile->weights;
  const auto weights = has_cell ? all.find(cell->key) : all.end();
  for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
    weight_sums_[field].add_count(weights == all.end() ? 0 : weights->second.fields[field].sum());
    weight_counts_[field].add_count(weights == all.end() ? 0
                                                         : weights->second.fields[field].count());
  }
}

std::string PageEvent::weights_json() const {
  PageList fields;
  if (!event_.weights) return fields.json();
  for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
    const Histogram& all = event_.weights->all.fields[field];
    if (all.max() == 0) continue;
    PageList levels;
    for (const auto& [level, weights] : event_.weights->by_level)
      levels.add(fmt::format("[{},{}]", page_text(level_name(level)),
                             page_histogram(weights.fields[field])));
    PageList rows;
    for (std::size_t row = 0; row < rows_.size(); ++row)
      if (const Weights* weights = report_.weights(row, event_))
        rows.add(fmt::format("[{},{}]", row, page_histogram(weights->fields[field])));
    fields.add(
        fmt::format(R"({{"field":"{}","all":{},"levels":{},"rows":{},"sums":{},"counts":{}}})",
                    kWeightFields[field], page_histogram(all), levels.json(), rows.json(),
                    weight_sums_[field].json(), weight_counts_[field].json()));
  }
  return fields.json();
}

std::string PageEvent::json() const {
  const EventInfo& info = event_.info;
  const std::string lead =
      fmt::format(R"("name":{},"userOnly":{},"status":"{}")", page_text(info.name), info.user_only,
                  status_name(event_.status));
  if (event_.status != Status::kCounted) return "{" + lead + "}";

  PageList rows;
  PageList uncovered;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    rows.add(report_.cell(row, event_) != nullptr ? page_count(rows_[row]) : "null");
    uncovered.add_count(uncovered_[row]);
  }
  const Tally& total = event_.total;
  const double running =
      total.multiplexed() && !info.is_gauge
          ? static_cast<double>(total.running_ns) / static_cast<double>(total.enabled_ns)
          : 1;
  return fmt::format(
      R"({{{},"unit":{},"scale":{},"attributedTo":{},"running":{},"total":{},"samples":{},)"
      R"("inNoRow":{},"rows":{},"uncovered":{},"lineValues":{},"lineSamples":{},"weights":{}}})",
      lead, page_text(info.unit), json_real(info.scale),
      info.attributed_to ? page_text(*info.attributed_to) : "null", running,
      page_count(page_total(total)), total.samples, page_count(in_no_row_), rows.json(),
      uncovered.json(), values_.json(), samples_.json(), weights_json());
}

}  // namespace perftally
