#include "model/profile/stack_lines.h"

#include <algorithm>
#include <cmath>
#include <utility>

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

// Removes the leading cells whose key has that value in `field`, and returns them.
template <class Id>
std::span<const StackCell> take_cells(std::span<const StackCell>& cells, Id CellKey::*field,
                                      Id id) {
  std::size_t size = 0;
  while (size < cells.size() && cells[size].key.*field == id) ++size;
  return std::exchange(cells, cells.subspan(size)).first(size);
}

}  // namespace

void for_each_stack_line(const Report& report, const std::function<void(const StackLine&)>& visit) {
  using Counts = std::vector<std::uint64_t>;
  const auto visit_remainder = [&](std::optional<std::size_t> row, const Counts& remainder) {
    if (std::ranges::any_of(remainder, [](std::uint64_t value) { return value > 0; }))
      visit({.row = row, .values = remainder});
  };
  const std::size_t events = report.events.size();
  // Maps each column to its event. An event that was not counted maps to one past the last.
  std::vector<std::size_t> event_of(report.rows.columns(), events);
  Counts totals(events);
  for (std::size_t index = 0; index < events; ++index) {
    const EventResult& event = report.events[index];
    if (event.status != Status::kCounted) continue;
    event_of[*event.info.column] = index;
    totals[index] = extrapolated_count(event, event.total);
  }

  Counts in_rows(events);
  Counts values(events);
  std::span<const StackCell> cells = report.profile->cells;
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    Counts row_counts(events);
    for (std::size_t index = 0; index < events; ++index) {
      if (const Tally* cell = report.cell(row, report.events[index]))
        row_counts[index] = extrapolated_count(report.events[index], *cell);
      in_rows[index] += row_counts[index];
    }
    Counts remainder = row_counts;
    for (auto of_row = take_cells(cells, &CellKey::row, report.rows.label(row).id);
         !of_row.empty();) {
      const StackId stack = of_row.front().key.stack;
      const auto of_stack = take_cells(of_row, &CellKey::stack, stack);
      std::ranges::fill(values, 0);
      for (const StackCell& cell : of_stack) {
        const std::size_t index = event_of[cell.key.column];
        if (index == events || cell.count == 0) continue;
        values[index] =
            mul_div(cell.count, row_counts[index], report.rows.cells(row)[cell.key.column].count);
        remainder[index] -= values[index];
      }
      visit({row, stack, values, of_stack});
    }
    visit_remainder(row, remainder);
  }
  std::ranges::transform(totals, in_rows, values.begin(), saturating_sub<std::uint64_t>);
  visit_remainder(std::nullopt, values);
}

}  // namespace perftally
