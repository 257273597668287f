#include "commands/serve/prometheus/series.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace perftally {
namespace {

// Like Tally::full_count(), but in integers, so that it is exact when there is no multiplexing.
std::uint64_t whole_count(const Tally& tally) {
  const std::uint64_t known = tally.estimate_ns > 0 ? tally.estimate : tally.count;
  const std::uint64_t known_ns = tally.estimate_ns > 0 ? tally.estimate_ns : tally.running_ns;
  if (known_ns == 0 || known_ns >= tally.enabled_ns) return known;
  return in_proportion(known, tally.enabled_ns, known_ns);
}

// Carries the time in which an event was never scheduled over to the next interval in which it is.
// Otherwise a task that runs briefly in each interval would be counted only in those in which it
// happened to get a counter.
Tally with_earlier_waits(Tally tally, SeriesCell& cell) {
  if (tally.running_ns == 0)
    cell.waited_ns += tally.enabled_ns;
  else
    tally.enabled_ns += std::exchange(cell.waited_ns, 0);
  return tally;
}

// Splits `total`, the event's scaled count, into one part for each row and a last one for
// unattributed. Each row is scaled by its own times. Those estimates need not add up to the total,
// so they are then scaled in proportion until they do.
std::vector<std::uint64_t> scaled_parts(const std::vector<Tally>& cells, const EventResult& event,
                                        std::uint64_t total) {
  const auto as_the_total = [&](std::uint64_t count) {
    return count == 0 ? 0 : in_proportion(count, total, event.total.count);
  };
  std::vector<std::uint64_t> parts;
  parts.reserve(cells.size() + 1);
  for (const Tally& cell : cells)
    parts.push_back(!event.info.is_level && cell.running_ns > 0 ? whole_count(cell)
                                                                : as_the_total(cell.count));
  parts.push_back(as_the_total(event.unattributed));

  const Wide sum = std::accumulate(parts.begin(), parts.end(), Wide{0});
  if (sum == 0) parts.back() = total;
  if (sum == 0 || sum == total) return parts;
  Wide so_far = 0;
  std::uint64_t fitted = 0;
  for (std::uint64_t& part : parts) {
    so_far += part;
    const std::uint64_t next = in_proportion(so_far, total, sum);
    part = next - std::exchange(fitted, next);
  }
  return parts;
}

void add_to_cell(SeriesCell& cell, std::uint64_t count, const Weights* weights = nullptr) {
  cell.count += count;
  cell.is_known = true;
  if (weights == nullptr) return;
  cell.weights.resize(kWeightFields.size());
  for (std::size_t field = 0; field < kWeightFields.size(); ++field)
    cell.weights[field] += weights->fields[field];
}

}  // namespace

FixedHistogram& FixedHistogram::operator+=(const FixedHistogram& other) {
  for (std::size_t index = 0; index < counts.size(); ++index) counts[index] += other.counts[index];
  sum += other.sum;
  return *this;
}

FixedHistogram& FixedHistogram::operator+=(const Histogram& other) {
  std::size_t index = 0;
  for (const Histogram::Bucket& bucket : other.buckets()) {
    while (index < kBounds && Histogram::most_of(bucket.index) > bound(index)) ++index;
    counts[index] += bucket.count;
  }
  sum += other.sum();
  return *this;
}

SeriesCell& SeriesCell::operator+=(const SeriesCell& other) {
  count += other.count;
  is_known |= other.is_known;
  weights.resize(std::max(weights.size(), other.weights.size()));
  for (std::size_t field = 0; field < other.weights.size(); ++field)
    weights[field] += other.weights[field];
  return *this;
}

SeriesTable::SeriesTable(const std::vector<EventInfo>& events, Limits limits, Namer name_of)
    : limits_(limits), name_of_(std::move(name_of)) {
  for (const EventInfo& info : events)
    events_.push_back(
        {.info = info, .status = info.column ? Status::kNotCounted : info.status_if_unopened});
}

void SeriesTable::retire(std::size_t wanted, std::uint64_t time_ns) {
  std::vector<decltype(series_)::iterator> idle;
  for (auto series = series_.begin(); series != series_.end(); ++series) {
    const std::uint64_t gained_ns = series->second.gained_ns;
    if (gained_ns < time_ns && time_ns - gained_ns >= limits_.idle_ns) idle.push_back(series);
  }
  std::stable_sort(idle.begin(), idle.end(), [](const auto& a, const auto& b) {
    return a->second.gained_ns < b->second.gained_ns;
  });
  idle.resize(std::min(idle.size(), wanted));

  for (const auto& series : idle) {
    for (std::size_t event = 0; event < events_.size(); ++event) {
      events_[event].other += series->second.cells[event];
      events_[event].retired += series->second.cells[event];
    }
    series_.erase(series);
    ++retirements_;
  }
}

std::vector<SeriesTable::Series*> SeriesTable::place_rows(const Report& interval,
                                                          std::uint64_t time_ns) {
  std::vector<Series*> places(interval.rows.size());
  const std::size_t room = limits_.max_series - 1;
  // Labels can be kilobytes long, so no more are collected than could become series.
  std::set<std::string> newcomers;
  for (std::size_t row = 0; row < places.size(); ++row) {
    if (interval.rows.label(row).is_overflow) continue;
    std::string name = name_of_(interval.rows.label(row));
    if (const auto found = series_.find(name); found != series_.end())
      (places[row] = &found->second)->gained_ns = time_ns;
    else if (newcomers.size() < room)
      newcomers.insert(std::move(name));
  }
  if (std::ranges::find(places, nullptr) == places.end()) return places;

  if (series_.size() + newcomers.size() > room)
    retire(series_.size() + newcomers.size() - room, time_ns);
  // The largest rows get the free series.
  for (const std::uint32_t row : interval.ranking()) {
    if (places[row] != nullptr) continue;
    const RowLabel& label = interval.rows.label(row);
    const std::string name = name_of_(label);
    if (label.is_overflow || (series_.size() >= room && !series_.contains(name))) {
      ++overflows_;
      continue;
    }
    places[row] = &series_[name];
    places[row]->cells.resize(events_.size());
    places[row]->gained_ns = time_ns;
  }
  return places;
}

void SeriesTable::add_event(const Report& interval, const EventResult& event, std::size_t index,
                            const std::vector<Series*>& places) {
  EventSums& sums = events_[index];
  sums.enabled_ns += event.total.enabled_ns;
  sums.running_ns += event.total.running_ns;
  if (event.incomplete) ++sums.incomplete[*event.incomplete];
  if (!event.info.column) return;
  const auto cell_of = [&](std::size_t row) -> SeriesCell& {
    return places[row] != nullptr ? places[row]->cells[index] : sums.other;
  };
  const Tally whole = with_earlier_waits(event.total, sums.overall);
  std::vector<Tally> cells(places.size());
  for (std::size_t row = 0; row < places.size(); ++row)
    cells[row] = with_earlier_waits(interval.rows.cells(row)[*event.info.column], cell_of(row));
  if (event.status != Status::kCounted) return;
  sums.status = Status::kCounted;
  if (event.info.is_level) {
    sums.overall.count = sums.unattributed.count = sums.other.count = 0;
    for (auto& [name, series] : series_) series.cells[index].count = 0;
  }

  const std::uint64_t total = event.info.is_level ? event.total.count : whole_count(whole);
  const std::vector<std::uint64_t> parts = scaled_parts(cells, event, total);
  add_to_cell(sums.overall, total, event.weights ? &event.weights->all : nullptr);
  add_to_cell(sums.unattributed, parts.back());
  for (std::size_t row = 0; row < places.size(); ++row) {
    const Weights* weights = interval.weights(row, event);
    if (interval.cell(row, event) == nullptr && weights == nullptr && parts[row] == 0) continue;
    add_to_cell(cell_of(row), parts[row], weights);
  }
}

void SeriesTable::add(const Report& interval, std::size_t first_event, std::uint64_t time_ns) {
  const std::vector<Series*> places = place_rows(interval, time_ns);
  for (std::size_t row = 0; row < places.size(); ++row)
    if (places[row] != nullptr) places[row]->rows[first_event] = interval.rows.label(row).id;
  for (std::size_t event = 0; event < interval.events.size(); ++event)
    add_event(interval, interval.events[event], first_event + event, places);
  losses_ += interval.losses;
}

std::vector<RowId> SeriesTable::rows_of_series(std::size_t first_event) const {
  std::vector<RowId> rows;
  for (const auto& [name, series] : series_)
    if (const auto found = series.rows.find(first_event); found != series.rows.end())
      rows.push_back(found->second);
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace perftally
