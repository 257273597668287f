// Writes the default format, a text table with a line for each row and a column for each event.
// Without keys it has a line for each event. Histograms of weights follow it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/strings.h"
#include "formats/escape.h"
#include "formats/losses.h"
#include "formats/table/cells.h"
#include "formats/writer.h"
#include "model/default_event.h"

namespace perftally {
namespace {

using Cells = std::vector<std::string>;

void append(Cells& line, const Cells& more) {
  line.insert(line.end(), more.begin(), more.end());
}

std::string mean_of(const Histogram& histogram) {
  return grouped(fmt::format(
      "{:.1f}", static_cast<double>(histogram.sum()) / static_cast<double>(histogram.count())));
}

std::string share(std::uint64_t part, std::uint64_t whole) {
  if (whole == 0) return "";
  return fmt::format("{:.1f}%", percent_of(part, whole));
}

// The titles of summary_cells().
Cells summary_titles() {
  return {"mean weight", "p50", "p99"};
}

// Blank if there are no samples.
Cells summary_cells(const Histogram& histogram) {
  if (histogram.count() == 0) return Cells(summary_titles().size());
  return {mean_of(histogram), grouped(histogram.percentile(50)), grouped(histogram.percentile(99))};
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
  levels.reserve(weights.by_level.size());
  for (const auto& [level, of_level] : weights.by_level)
    levels.emplace_back(level, &of_level.fields.front());
  std::ranges::stable_sort(
      levels, [](const auto& a, const auto& b) { return a.second->sum() > b.second->sum(); });

  const Histogram& all = weights.all.fields.front();
  const auto lines = [&](const EmitLine& emit) {
    const auto line = [&](Cells cells, const Cells& more) {
      append(cells, more);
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

// Writes a chart for each field that was measured, and a line for each memory level.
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

std::string format_total(const EventResult& event) {
  return (event.incomplete ? ">=" : (event.info.is_estimate ? "~" : "")) +
         format_amount(event, event.total);
}

class KeyedTable {
 public:
  KeyedTable(const Report& report, std::optional<std::size_t> top_rows)
      : report_(report), order_(report.ranking()), shown_(rows_to_show(order_.size(), top_rows)) {
    for (const EventResult& event : report.events)
      if (event.info.column) events_.push_back(&event);
    if (!events_.empty()) share_event_ = &report.events[first_nonzero_event(report)];
  }

  // Returns whether rows were left out.
  bool write(const Sink& sink) const {
    if (events_.empty()) return is_truncated();
    Grid grid{.lines = [&](const EmitLine& emit) { lines(emit); }};
    for (const KeyCell& key : key_cells(report_.keys, {})) grid.columns.push_back(key.align);
    grid.title_columns = grid.columns.size();
    grid.columns.insert(by_code() ? grid.columns.begin() : grid.columns.end(), header().size(),
                        Align::kRight);
    write_grid(grid, sink);
    return is_truncated();
  }

 private:
  bool is_truncated() const { return shown_ < order_.size(); }
  bool by_code() const { return report_.keys.need_code(); }

  // Function names can be of any length, so in a table by function or DSO the keys come last.
  GridLine joined(Cells keys, Cells values) const {
    if (by_code()) std::swap(keys, values);
    append(keys, values);
    return {.cells = keys};
  }

  GridLine titled(std::string title, Cells values) const {
    if (!by_code()) return {std::move(title), std::move(values)};
    Cells keys(key_cells(report_.keys, {}).size());
    keys.back() = std::move(title);
    return joined(std::move(keys), std::move(values));
  }

  // Returns the value cells of a line. The first event that counted anything is followed by its
  // share of the total, and any event with weights by their summary. `row` is empty for a summary
  // line.
  Cells values(std::span<const Tally> cells, std::optional<std::size_t> row = {},
               bool is_total = false) const {
    Cells line;
    for (const EventResult* event : events_) {
      const Tally& cell = cells[*event->info.column];
      // A function that only calls others shows a self value of 0, before its inclusive share.
      const bool known = row && event == share_event_ ? report_.cell(*row, *event) != nullptr
                                                      : event->has_value(cell);
      const bool blank = event->status == Status::kCounted && !event->covers(cell);
      line.push_back(known ? format_amount(*event, cell)
                           : (blank ? "" : format_status(Status::kNotCounted)));
      if (known && is_total) line.back() = format_total(*event);
      if (event == share_event_) line.push_back(known ? format_share(*event, cell) : "");
      if (event == share_event_ && report_.inclusive)
        line.push_back(known && row ? format_share(*event, report_.with_callees(*row, *event))
                                    : "");
      if (!event->weights) continue;
      const Weights* weights = row ? report_.weights(*row, *event) : nullptr;
      if (is_total) weights = &event->weights->all;
      append(line, summary_cells(weights != nullptr ? weights->fields.front() : Histogram()));
    }
    return line;
  }

  Cells header() const {
    Cells line;
    for (const EventResult* event : events_) {
      line.push_back((by_code() && event->info.attributed_to ? "~" : "") + event_title(*event));
      if (event == share_event_)
        append(line, report_.inclusive ? Cells{"self", "total"} : Cells{"share"});
      if (event->weights) append(line, summary_titles());
    }
    return line;
  }

  void lines(const EmitLine& emit) const {
    const Rows& rows = report_.rows;
    Cells titles;
    for (const KeyCell& key : key_cells(report_.keys, {})) titles.push_back(key.title);
    emit(joined(titles, header()));
    for (const std::uint32_t row : std::span(order_).first(shown_)) {
      Cells keys;
      for (const KeyCell& key : key_cells(report_.keys, rows.label(row), report_.code()))
        keys.push_back(key.value);
      emit(joined(keys, values(rows.cells(row), row)));
    }

    std::vector<Tally> rest(rows.columns());
    for (const std::uint32_t row : std::span(order_).subspan(shown_))
      add_cells(rest, rows.cells(row));
    if (is_truncated())
      emit(titled(fmt::format("({} more)", grouped(order_.size() - shown_)), values(rest)));

    std::vector<Tally> unattributed(rows.columns());
    std::vector<Tally> totals(rows.columns());
    for (const EventResult* event : events_) {
      unattributed[*event->info.column].count = event->unattributed;
      totals[*event->info.column] = event->total;
    }
    if (!all_empty(unattributed))
      emit(
          titled(by_code() ? "unattributed (in no sample)" : "unattributed", values(unattributed)));
    emit({.rule = true});
    emit(titled("total, " + row_noun(report_.keys, order_.size()), values(totals, {}, true)));
  }

  const Report& report_;
  std::vector<std::uint32_t> order_;
  std::size_t shown_;
  std::vector<const EventResult*> events_;
  const EventResult* share_event_ = nullptr;
};

void write_totals(const Report& report, const Sink& sink) {
  const auto lines = [&](const EmitLine& emit) {
    for (const EventResult& event : report.events) {
      const bool counted = event.status == Status::kCounted;
      emit({.cells = {counted ? format_total(event) : format_status(event.status),
                      display_unit(event), event_label(event)}});
    }
  };
  write_grid({.columns = {Align::kRight, Align::kLeft, Align::kLeft}, .lines = lines}, sink);
}

std::string summary(const Report& report) {
  std::string text = format_seconds(report.duration_ns) + " elapsed";
  if (const auto& end_ns = report.interval_end_ns)
    text = fmt::format("from {} to {}", format_seconds(*end_ns - report.duration_ns),
                       format_seconds(*end_ns));
  text += report.file ? ", from a file" : fmt::format(", {} engine", report.engine);
  if (report.file && report.file->cut_short) text += " that is cut short";

  if (!report.sampling || report.events.empty()) return text;
  if (const EventResult& event = report.events[first_sampled_event(report)]; event.info.column)
    text += fmt::format(", {} of {}", count_of(event.total.samples, "sample"), event_label(event));
  return text;
}

void write_approximations(const Report& report, const Sink& sink) {
  std::map<std::string, Cells> of_leader;
  for (const EventResult& event : report.events)
    if (event.info.attributed_to)
      of_leader[*event.info.attributed_to].push_back(event_label(event));
  for (const auto& [leader, members] : of_leader)
    sink(fmt::format("~ approximate: {} attributed to the code where {} was sampled\n",
                     join(members, ", "), printable(leader)));
}

void write_notes(const Report& report, const Sink& sink) {
  for (const Status status : {Status::kNotSupported, Status::kNotCounted}) {
    std::vector<std::string> names;
    for (const EventResult& event : report.events)
      if (!event.info.column && event.status == status) names.push_back(event_label(event));
    if (report.keys.any() && !names.empty())
      sink(fmt::format("{}: {}\n", format_status(status), join(names, ", ")));
  }
  Cells estimated;
  for (const EventResult& event : report.events)
    if (report.has_estimated_rows(event)) estimated.push_back(event_label(event));
  if (!estimated.empty())
    sink(fmt::format("each task's share is estimated from samples: {}\n", join(estimated, ", ")));
  // Usually all events have the same cause, so they share one line.
  std::map<IncompleteCause, Cells> incomplete;
  for (const EventResult& event : report.events) {
    if (event.incomplete)
      incomplete[*event.incomplete].push_back(event_label(event));
    else if (!event.inexact_kind().empty())
      sink(fmt::format("~ {}\n", printable(event.inexact_note())));
  }
  for (const auto& [cause, names] : incomplete)
    sink(fmt::format(">= incomplete, since {}: {}\n", cause_text(cause), join(names, ", ")));
  for (const EventResult& event : report.events)
    if (event.is_scaled_up())
      sink(fmt::format(
          "{} ran {:.1f}% of the time; its values are scaled up\n", event_label(event),
          std::floor(10 * percent_of(event.total.running_ns, event.total.enabled_ns)) / 10));
  for (const EventResult& event : report.events)
    if (event.info.uncore_engine && event.unattributed > 0)
      sink(fmt::format("{} belongs to no task; --per-die splits it\n", event_label(event)));
  if (report.losses != Losses{})
    sink(fmt::format("losses: {}\n", join(list_losses(report.losses), ", ")));
}

}  // namespace

void write_table(const Report& report, const Report* functions, std::optional<std::size_t> top_rows,
                 const Sink& sink) {
  bool truncated = false;
  if (report.keys.any())
    truncated = KeyedTable(report, top_rows).write(sink);
  else
    write_totals(report, sink);
  if (functions != nullptr) {
    sink("\n");
    truncated |= KeyedTable(*functions, top_rows).write(sink);
  }
  sink(fmt::format("{}{}\n", summary(report), truncated ? "; --all-rows shows every row" : ""));
  if (functions != nullptr || report.keys.need_code()) write_approximations(report, sink);
  write_notes(report, sink);
  for (const EventResult& event : report.events)
    if (event.weights) write_weights(event_label(event), *event.weights, sink);
}

}  // namespace perftally
