#include "formats/html/html_events.h"

#include <algorithm>
#include <cmath>

namespace perftally {
namespace {

// The page does arithmetic on these, so they are numbers even from 2^53 on.
void write_page_histogram(JsonWriter& json, const Histogram& histogram) {
  json.object([&] {
    json.key("count").verbatim(std::to_string(histogram.count()));
    json.key("sum").verbatim(std::to_string(histogram.sum()));
    json.key("min").verbatim(std::to_string(histogram.min()));
    json.key("max").verbatim(std::to_string(histogram.max()));
    json.key("buckets").array([&] {
      for (const Histogram::Bucket& bucket : histogram.buckets())
        json.array([&] { json.value(bucket.index).verbatim(std::to_string(bucket.count)); });
    });
  });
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
  const auto cell = std::ranges::find_if(
      line.cells, [&](const StackCell& other) { return other.key.column == event_.info.column; });
  const bool has_cell = cell != line.cells.end();
  values_.push_back(line.values[index_]);
  samples_.push_back(has_cell ? cell->samples : 0);
  if (!event_.weights) return;

  const auto& all = report_.profile->weights;
  const auto weights = has_cell ? all.find(cell->key) : all.end();
  for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
    weight_sums_[field].push_back(weights == all.end() ? 0 : weights->second.fields[field].sum());
    weight_counts_[field].push_back(weights == all.end() ? 0
                                                         : weights->second.fields[field].count());
  }
}

void PageEvent::write_weight_members(JsonWriter& json, std::size_t field) const {
  const auto write_pair = [&](const auto& label, const Weights& weights) {
    json.array([&] { write_page_histogram(json.value(label), weights.fields[field]); });
  };
  json.member("field", kWeightFields[field]);
  write_page_histogram(json.key("all"), event_.weights->all.fields[field]);
  json.key("levels").array([&] {
    for (const auto& [level, weights] : event_.weights->by_level)
      write_pair(level_name(level), weights);
  });
  json.key("rows").array([&] {
    for (std::size_t row = 0; row < rows_.size(); ++row)
      if (const Weights* weights = report_.weights(row, event_)) write_pair(row, *weights);
  });
  json.member("sums", weight_sums_[field]).member("counts", weight_counts_[field]);
}

void PageEvent::write_members(JsonWriter& json) const {
  const EventInfo& info = event_.info;
  json.member("name", info.name).member("userOnly", info.user_only);
  json.member("status", status_name(event_.status));
  if (event_.status != Status::kCounted) return;

  const Tally& total = event_.total;
  const double running =
      total.multiplexed() && !info.is_gauge
          ? static_cast<double>(total.running_ns) / static_cast<double>(total.enabled_ns)
          : 1;
  json.member("unit", info.unit).member("scale", info.scale);
  json.member("attributedTo", info.attributed_to).member("running", running);
  json.member("total", page_total(total)).key("samples").verbatim(std::to_string(total.samples));
  json.member("inNoRow", in_no_row_).key("rows").array([&] {
    for (std::size_t row = 0; row < rows_.size(); ++row)
      json.value(report_.cell(row, event_) != nullptr ? std::optional(rows_[row]) : std::nullopt);
  });
  json.member("uncovered", uncovered_);
  json.member("lineValues", values_).member("lineSamples", samples_);
  json.key("weights").array([&] {
    for (std::size_t field = 0; event_.weights && field < kWeightFields.size(); ++field)
      if (event_.weights->all.fields[field].max() > 0)
        json.object([&] { write_weight_members(json, field); });
  });
}

}  // namespace perftally
