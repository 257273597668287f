#include "metrics/sheet.h"

#include "base/clock.h"

namespace perftally {
namespace {

bool is_printed_in_ms(const EventInfo& event) {
  return event.traits.is_clock && event.unit == "ns";
}

// Returns null for a row that was added after the runs.
const Scatter* scatter_of(const Sheet& sheet, const EventResult& event, RowOrTotal row) {
  if (!sheet.spread || !event.info.column) return nullptr;
  if (!row) return &sheet.spread->totals[*event.info.column];
  const std::size_t cell = *row * sheet.report.rows.columns() + *event.info.column;
  return cell < sheet.spread->cells.size() ? &sheet.spread->cells[cell] : nullptr;
}

}  // namespace

const Tally& Sheet::tally(const EventResult& event, RowOrTotal row) const {
  return row ? report.rows.cells(*row)[*event.info.column] : event.total;
}

Figure Sheet::figure(const EventResult& event, RowOrTotal row) const {
  if (event.status != Status::kCounted) return std::nullopt;
  if (row && (report.cell(*row, event) == nullptr || all_empty(report.rows.cells(*row))))
    return std::nullopt;
  const Scatter* scatter = scatter_of(*this, event, row);
  const double value = scatter != nullptr ? scatter->mean : event.scaled(tally(event, row));
  return is_printed_in_ms(event.info) ? value / kNsPerMs : value;
}

Figure Sheet::input(const EventResult& event, RowOrTotal row) const {
  if (event.incomplete) return std::nullopt;
  // The BPF engines lose only whole rows. With the user engine, everything that is unattributed may
  // belong to this row.
  if (row && event.info.column && report.engine == "user" &&
      event.unattributed > tally(event, row).count / 100)
    return std::nullopt;
  return figure(event, row);
}

double Sheet::noise(const EventResult& event, RowOrTotal row) const {
  const Scatter* scatter = scatter_of(*this, event, row);
  return scatter != nullptr && scatter->mean > 0 ? 100 * scatter->error / scatter->mean : 0;
}

double Sheet::seconds() const {
  return static_cast<double>(report.duration_ns) / kNsPerSecond;
}

std::string printed_unit(const EventInfo& event) {
  return is_printed_in_ms(event) ? "msec" : event.unit;
}

void leave_unscaled(Report& report) {
  const auto fix = [](Tally& tally) {
    tally.estimate = tally.count;
    tally.estimate_ns = tally.ran() ? tally.enabled_ns : 0;
  };
  for (EventResult& event : report.events) {
    event.info.is_level = true;
    fix(event.total);
  }
  for (std::size_t row = 0; row < report.rows.size(); ++row)
    for (Tally& cell : report.rows.cells(row)) fix(cell);
}

}  // namespace perftally
