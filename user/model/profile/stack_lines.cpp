#include "model/profile/stack_lines.h"

#include <algorithm>
#include <cmath>

#include "base/wide.h"

namespace perftally {
namespace {

// Returns the count scaled for multiplexing, but not by the event's own scale.
std::uint64_t whole_count(const EventResult& event, const Tally& cell) {
  const double full = event.scaled(cell) / event.info.scale;
  const auto count = static_cast<double>(cell.count);
  // Dividing by the scale rounds, and a count above 2^53 keeps its last digits only as an integer.
  if (std::abs(full - count) <= count * 1e-15) return cell.count;
  return static_cast<std::uint64_t>(std::min(std::round(full), 0x1p63));
}

class LineMaker {
 public:
  LineMaker(const Report& report, const std::function<void(const StackLine&)>& visit)
      : report_(report),
        visit_(visit),
        event_of_(report.rows.columns(), report.events.size()),
        in_rows_(report.events.size()),
        values_(report.events.size()) {
    for (std::size_t index = 0; index < report.events.size(); ++index)
      if (report.events[index].status == Status::kCounted)
        event_of_[*report.events[index].info.column] = index;
  }

  void add_row(std::size_t row, std::span<const StackCell> cells) {
    std::vector<std::uint64_t> whole(values_.size());
    for (std::size_t index = 0; index < whole.size(); ++index) {
      const EventResult& event = report_.events[index];
      if (const Tally* cell = report_.cell(row, event)) whole[index] = whole_count(event, *cell);
      in_rows_[index] += whole[index];
    }
    std::vector<std::uint64_t> rest = whole;
    while (!cells.empty()) {
      const StackId stack = cells.front().key.stack;
      std::size_t size = 0;
      std::fill(values_.begin(), values_.end(), 0);
      for (; size < cells.size() && cells[size].key.stack == stack; ++size) {
        const StackCell& cell = cells[size];
        const std::size_t index = event_of_[cell.key.column];
        if (index == values_.size() || cell.count == 0) continue;
        values_[index] =
            in_proportion(cell.count, whole[index], report_.rows.cells(row)[cell.key.column].count);
        rest[index] -= values_[index];
      }
      visit_({row, stack, values_, cells.first(size)});
      cells = cells.subspan(size);
    }
    add_rest(row, rest);
  }

  void finish() {
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const EventResult& event = report_.events[index];
      const std::uint64_t total =
          event.status == Status::kCounted ? whole_count(event, event.total) : 0;
      values_[index] = total - std::min(total, in_rows_[index]);
    }
    add_rest(std::nullopt, values_);
  }

 private:
  void add_rest(std::optional<std::size_t> row, std::span<const std::uint64_t> rest) const {
    if (std::any_of(rest.begin(), rest.end(), [](std::uint64_t value) { return value > 0; }))
      visit_({.row = row, .values = rest});
  }

  const Report& report_;
  const std::function<void(const StackLine&)>& visit_;
  // Maps each column to its event. An event that was not counted maps to one past the last.
  std::vector<std::size_t> event_of_;
  std::vector<std::uint64_t> in_rows_;
  std::vector<std::uint64_t> values_;
};

}  // namespace

void for_each_stack_line(const Report& report, const std::function<void(const StackLine&)>& visit) {
  LineMaker maker(report, visit);
  std::span<const StackCell> cells = report.profile->cells;
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    std::size_t size = 0;
    while (size < cells.size() && cells[size].key.row == report.rows.label(row).id) ++size;
    maker.add_row(row, cells.first(size));
    cells = cells.subspan(size);
  }
  maker.finish();
}

}  // namespace perftally
