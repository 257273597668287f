// The table for people: a line for each row and a column for each event, or without keys a line for
// each event.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/strings.h"
#include "output/grid.h"
#include "output/histogram.h"
#include "output/key_fields.h"
#include "output/losses.h"
#include "output/text.h"
#include "output/writer.h"

namespace perftally {
namespace {

std::string name_of(const EventResult& event) {
  return printable(event.info.name) + (event.info.user_only ? ":u" : "");
}

bool is_time(const EventResult& event) {
  return event.info.unit == "ns";
}

std::string unit_of(const EventResult& event) {
  return is_time(event) ? "ms" : printable(event.info.unit);
}

std::string amount(const EventResult& event, const Tally& cell) {
  const double scaled = event.scaled(cell);
  if (is_time(event)) return grouped(fmt::format("{:.2f}", scaled / kNsPerMs));
  if (event.info.scale != 1) return grouped(fmt::format("{:.2f}", scaled));
  // A count above 2^53 keeps its last digits only as an integer.
  if (scaled == static_cast<double>(cell.count)) return grouped(cell.count);
  return grouped(fmt::format("{:.0f}", scaled));
}

std::string absent(Status status) {
  return fmt::format("<{}>", status_name(status));
}

double percent(std::uint64_t part, std::uint64_t whole) {
  return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string row_noun(const Keys& keys, std::size_t count) {
  if (keys == Keys{.thread = true}) return count_of(count, "thread");
  if (keys == Keys{.process = true}) return count_of(count, "process", "processes");
  if (keys == Keys{.comm = true}) return count_of(count, "name");
  if (keys == Keys{.cpu = true}) return count_of(count, "CPU");
  if (keys == Keys{.core = true}) return count_of(count, "core");
  if (keys == Keys{.die = true}) return count_of(count, "die");
  if (keys == Keys{.socket = true}) return count_of(count, "socket");
  if (keys == Keys{.node = true}) return count_of(count, "node");
  return count_of(count, keys == Keys{.mem = true} ? "level" : "row");
}

struct KeyCell {
  std::string title;
  Align align;
  std::string value;
};

std::vector<KeyCell> key_cells(const Keys& keys, const RowLabel& label) {
  const Place& place = label.place;
  std::vector<KeyCell> cells;
  if (keys.show_pid()) cells.push_back({"PID", Align::kRight, std::to_string(raw(label.pid))});
  if (keys.thread) cells.push_back({"TID", Align::kRight, std::to_string(raw(label.tid))});
  if (keys.node) cells.push_back({"NODE", Align::kLeft, fmt::format("N{}", raw(place.node))});
  if (keys.show_socket())
    cells.push_back(
        {keys.core ? "CORE" : (keys.die ? "DIE" : "SOCKET"), Align::kLeft, place_name(place)});
  if (keys.cpu) cells.push_back({"CPU", Align::kRight, std::to_string(raw(place.cpu))});
  if (keys.need_task()) cells.push_back({"COMMAND", Align::kLeft, printable(label.comm.view())});
  if (keys.mem) cells.push_back({"MEMORY", Align::kLeft, level_name(label.level)});
  return cells;
}

void append(GridLine& line, const std::vector<std::string>& cells) {
  line.cells.insert(line.cells.end(), cells.begin(), cells.end());
}

class KeyedTable {
 public:
  KeyedTable(const Report& report, std::optional<std::size_t> top_rows)
      : report_(report), order_(report.ranking()), shown_(order_.size()) {
    // One line for the rest saves nothing if the rest is one row.
    if (top_rows && order_.size() - std::min(*top_rows, order_.size()) > 1) shown_ = *top_rows;
    for (const EventResult& event : report.events)
      if (event.info.column) events_.push_back(&event);
  }

  void write(const Sink& sink) const {
    if (events_.empty()) return;
    Grid grid{.lines = [&](const Emit& emit) { lines(emit); }};
    for (const KeyCell& key : key_cells(report_.keys, {})) grid.columns.push_back(key.align);
    grid.title_columns = grid.columns.size();
    grid.columns.resize(header().cells.size(), Align::kRight);
    write_grid(grid, sink);
  }

  bool is_cut() const { return shown_ < order_.size(); }

 private:
  using WeightsOf = std::function<const Weights*(const EventResult&)>;

  // After the first event's value comes its share of that event's total, and after any event's its
  // weights.
  GridLine with_values(GridLine line, std::span<const Tally> cells,
                       const WeightsOf& weights_of = {}) const {
    for (const EventResult* event : events_) {
      const Tally& cell = cells[*event->info.column];
      const bool known = event->knows(cell);
      const bool blank = event->status == Status::kCounted && !event->reaches(cell);
      line.cells.push_back(known ? amount(*event, cell)
                                 : (blank ? "" : absent(Status::kNotCounted)));
      if (event == events_.front())
        line.cells.push_back(
            known && event->total.count > 0
                ? fmt::format("{:.1f}%", 100 * event->scaled(cell) / event->scaled(event->total))
                : "");
      if (!event->weights) continue;
      const Weights* weights = weights_of ? weights_of(*event) : nullptr;
      append(line, summary_cells(weights != nullptr ? weights->fields.front() : Histogram()));
    }
    return line;
  }

  GridLine header() const {
    GridLine line;
    for (const KeyCell& key : key_cells(report_.keys, {})) line.cells.push_back(key.title);
    for (const EventResult* event : events_) {
      const std::string unit = unit_of(*event);
      line.cells.push_back(name_of(*event) + (unit.empty() ? "" : " (" + unit + ")"));
      if (event == events_.front()) line.cells.emplace_back("share");
      if (event->weights) append(line, summary_titles());
    }
    return line;
  }

  void lines(const Emit& emit) const {
    const Rows& rows = report_.rows;
    emit(header());
    for (const std::uint32_t row : std::span(order_).first(shown_)) {
      GridLine line;
      for (const KeyCell& key : key_cells(report_.keys, rows.label(row)))
        line.cells.push_back(key.value);
      emit(with_values(line, rows.cells(row),
                       [&](const EventResult& event) { return report_.weights(row, event); }));
    }

    std::vector<Tally> rest(rows.columns());
    for (const std::uint32_t row : std::span(order_).subspan(shown_))
      for (std::size_t column = 0; column < rest.size(); ++column)
        rest[column] += rows.cells(row)[column];
    if (is_cut())
      emit(with_values({.title = fmt::format("({} more)", grouped(order_.size() - shown_))}, rest));

    std::vector<Tally> unattributed(rows.columns());
    std::vector<Tally> totals(rows.columns());
    for (const EventResult* event : events_) {
      unattributed[*event->info.column].count = event->unattributed;
      totals[*event->info.column] = event->total;
    }
    if (!all_empty(unattributed)) emit(with_values({.title = "unattributed"}, unattributed));
    emit({.rule = true});
    emit(with_values({.title = "total, " + row_noun(report_.keys, order_.size())}, totals,
                     [](const EventResult& event) { return &event.weights->all; }));
  }

  const Report& report_;
  std::vector<std::uint32_t> order_;
  std::size_t shown_;
  std::vector<const EventResult*> events_;
};

void write_totals(const Report& report, const Sink& sink) {
  const auto lines = [&](const Emit& emit) {
    for (const EventResult& event : report.events) {
      const bool counted = event.status == Status::kCounted;
      emit({.cells = {counted ? amount(event, event.total) : absent(event.status), unit_of(event),
                      name_of(event)}});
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

  const auto first = std::find_if(report.events.begin(), report.events.end(),
                                  [](const EventResult& event) { return event.info.column; });
  if (report.sampling && first != report.events.end())
    text += fmt::format(", {} of {}", count_of(first->total.samples, "sample"), name_of(*first));
  return text;
}

void write_notes(const Report& report, const Sink& sink) {
  for (const Status status : {Status::kNotSupported, Status::kNotCounted}) {
    std::vector<std::string> names;
    for (const EventResult& event : report.events)
      if (!event.info.column && event.status == status) names.push_back(name_of(event));
    if (report.keys.any() && !names.empty())
      sink(fmt::format("{}: {}\n", absent(status), join(names, ", ")));
  }
  for (const EventResult& event : report.events)
    if (event.total.multiplexed() && !event.info.is_level)
      sink(fmt::format(
          "{} ran {:.1f}% of the time; its values are scaled up\n", name_of(event),
          std::floor(10 * percent(event.total.running_ns, event.total.enabled_ns)) / 10));
  for (const EventResult& event : report.events)
    if (event.info.uncore_engine && event.unattributed > 0)
      sink(fmt::format("{} belongs to no task; --per-die splits it\n", name_of(event)));
  if (report.losses != Losses{})
    sink(fmt::format("losses: {}\n", join(list_losses(report.losses), ", ")));
}

}  // namespace

void write_table(const Report& report, std::optional<std::size_t> top_rows, const Sink& sink) {
  bool cut = false;
  if (report.keys.any()) {
    const KeyedTable table(report, top_rows);
    table.write(sink);
    cut = table.is_cut();
  } else {
    write_totals(report, sink);
  }
  sink(fmt::format("{}{}\n", summary(report), cut ? "; --all-rows shows every row" : ""));
  write_notes(report, sink);
  for (const EventResult& event : report.events)
    if (event.weights) write_weights(name_of(event), *event.weights, sink);
}

}  // namespace perftally
