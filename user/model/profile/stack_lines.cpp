#include "model/profile/stack_lines.h"

#include <algorithm>
#include <cmath>

#include "base/wide.h"

namespace perftally {
namespace {

// Returns the count scaled for multiplexing, but not by the event's own scale.
std::uint64_t extrapolated_count(const EventResult& event, const Tally& cell) {
  const double extrapolated = event.scaled(cell) / event.info.scale;
  const auto count = static_cast<double>(cell.count);
  // Dividing by the scale rounds, and a count above 2^53 keeps its last digits only as an integer.
  if (std::abs(extrapolated - count) <= count * 1e-15) return cell.count;
  return static_cast<std::uint64_t>(std::min(std::round(extrapolated), 0x1p63));
}

class StackLineWriter {
 public:
  StackLineWriter(const Report& report, const std::function<void(const StackLine&)>& visit)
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
    std::vector<std::uint64_t> row_counts(values_.size());
    for (std::size_t index = 0; index < row_counts.size(); ++index) {
      const EventResult& event = report_.events[index];
      if (const Tally* cell = report_.cell(row, event))
        row_counts[index] = extrapolated_count(event, *cell);
      in_rows_[index] += row_counts[index];
    }
    std::vector<std::uint64_t> remainder = row_counts;
    while (!cells.empty()) {
      const StackId stack = cells.front().key.stack;
      std::size_t size = 0;
      std::ranges::fill(values_, 0);
      for (; size < cells.size() && cells[size].key.stack == stack; ++size) {
        const StackCell& cell = cells[size];
        const std::size_t index = event_of_[cell.key.column];
        if (index == values_.size() || cell.count == 0) continue;
        values_[index] =
            mul_div(cell.count, row_counts[index], report_.rows.cells(row)[cell.key.column].count);
        remainder[index] -= values_[index];
      }
      visit_({row, stack, values_, cells.first(size)});
      cells = cells.subspan(size);
    }
    add_remainder(row, remainder);
  }

  void finish() {
    for (std::size_t index = 0; index < values_.size(); ++index) {
      const EventResult& event = report_.events[index];
      const std::uint64_t total =
          event.status == Status::kCounted ? extrapolated_count(event, event.total) : 0;
      values_[index] = saturating_sub(total, in_rows_[index]);
    }
    add_remainder(std::nullopt, values_);
  }

 private:
  void add_remainder(std::optional<std::size_t> row,
                     std::span<const std::uint64_t> remainder) const {
    if (std::ranges::any_of(remainder, [](std::uint64_t value) { return value > 0; }))
      visit_({.row = row, .values = remainder});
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
  StackLineWriter writer(report, visit);
  std::span<const StackCell> cells = report.profile->cells;
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    std::size_t size = 0;
    while (size < cells.size() && cells[size].key.row == report.rows.label(row).id) ++size;
    writer.add_row(row, cells.first(size));
    cells = cells.subspan(size);
  }
  writer.finish();
}

}  // namespace perftally
