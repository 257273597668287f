#include "formats/table/histogram.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "formats/table/cells.h"

namespace perftally {
namespace {

std::string mean_of(const Histogram& histogram) {
  return grouped(fmt::format(
      "{:.1f}", static_cast<double>(histogram.sum()) / static_cast<double>(histogram.count())));
}

std::string share(std::uint64_t part, std::uint64_t whole) {
  if (whole == 0) return "";
  return fmt::format("{:.1f}%", percent_of(part, whole));
}

void write_chart(const Histogram& histogram, const Sink& sink) {
  constexpr std::uint32_t kMaxFineLines = 12;
  constexpr std::uint64_t kBarWidth = 40;
  const auto& buckets = histogram.buckets();
  const bool fine = buckets.back().index - buckets.front().index < kMaxFineLines;
  const std::uint32_t step = fine ? 1 : PT_BUCKETS_PER_OCTAVE;

  std::map<std::uint32_t, std::uint64_t> counts;
  std::uint64_t max_count = 1;
  for (const Histogram::Bucket& bucket : buckets)
    max_count = std::max(max_count, counts[bucket.index / step] += bucket.count);

  const auto lines = [&](const EmitLine& emit) {
    std::uint32_t next = counts.begin()->first;
    for (const auto& [line, count] : counts) {
      if (std::exchange(next, line + 1) != line) emit({.cells = {"", "", "...", "", "", "", ""}});
      emit({.cells = {"", grouped(Histogram::bucket_min(line * step)), "to",
                      grouped(Histogram::bucket_max(next * step - 1)), grouped(count),
                      share(count, histogram.count()),
                      std::string((count * kBarWidth + max_count - 1) / max_count, '#')}});
    }
  };
  std::vector<Align> columns(6, Align::kRight);
  columns.push_back(Align::kLeft);
  write_grid({.columns = columns, .lines = lines}, sink);
}

void write_levels(const EventWeights& weights, const Sink& sink) {
  std::vector<std::pair<MemoryLevel, const Histogram*>> levels;
  for (const auto& [level, of_level] : weights.by_level)
    levels.emplace_back(level, &of_level.fields.front());
  std::ranges::stable_sort(
      levels, [](const auto& a, const auto& b) { return a.second->sum() > b.second->sum(); });

  const Histogram& all = weights.all.fields.front();
  const auto lines = [&](const EmitLine& emit) {
    const auto line = [&](std::vector<std::string> cells, const std::vector<std::string>& more) {
      cells.insert(cells.end(), more.begin(), more.end());
      emit({.cells = cells});
    };
    line({"", "MEMORY", "samples", "of samples", "of weight"}, summary_titles());
    for (const auto& [level, histogram] : levels)
      line({"", level_name(level), grouped(histogram->count()),
            share(histogram->count(), all.count()), share(histogram->sum(), all.sum())},
           summary_cells(*histogram));
  };
  std::vector<Align> columns(5 + summary_titles().size(), Align::kRight);
  columns[1] = Align::kLeft;
  write_grid({.columns = columns, .lines = lines}, sink);
}

}  // namespace

std::vector<std::string> summary_titles() {
  return {"mean weight", "p50", "p99"};
}

std::vector<std::string> summary_cells(const Histogram& histogram) {
  if (histogram.count() == 0) return std::vector<std::string>(summary_titles().size());
  return {mean_of(histogram), grouped(histogram.percentile(50)), grouped(histogram.percentile(99))};
}

void write_weights(const std::string& event_name, const EventWeights& weights, const Sink& sink) {
  for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
    const Histogram& histogram = weights.all.fields[field];
    if (histogram.max() == 0) continue;
    sink(fmt::format("\n{} of {}: {}, min {}, mean {}, p50 {}, p99 {}, max {}\n",
                     kWeightFields[field], event_name, count_of(histogram.count(), "sample"),
                     grouped(histogram.min()), mean_of(histogram),
                     grouped(histogram.percentile(50)), grouped(histogram.percentile(99)),
                     grouped(histogram.max())));
    write_chart(histogram, sink);
  }
  if (weights.by_level.empty()) return;
  sink(fmt::format("\nweight of {} by memory level:\n", event_name));
  write_levels(weights, sink);
}

}  // namespace perftally
