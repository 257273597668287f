#include "formats/diff/diff_changes.h"

#include <algorithm>
#include <cmath>

namespace perftally {
namespace {

// A change of fewer standard deviations is noise. With 2, one in twenty unchanged functions would
// be reported as changed.
constexpr double kNoiseDeviations = 3;

// The variance of a value that is estimated from N samples: about 1/N of its square, and 0 if every
// event was sampled.
double sampling_variance(const EventResult& event, const Tally& cell) {
  if (cell.samples == 0 || cell.samples >= cell.count) return 0;
  const double value = event.scaled(cell);
  return value * value *
         (1 / static_cast<double>(cell.samples) - 1 / static_cast<double>(cell.count));
}

}  // namespace

EventChanges::EventChanges(const Report& comparison, std::size_t pair)
    : old_(comparison.events[2 * pair]), new_(comparison.events[2 * pair + 1]) {
  for (std::size_t row = 0; row < comparison.rows.size(); ++row) add_row(comparison, row);
  const auto size = [](const Change& change) {
    return std::tuple(std::abs(change.difference), change.after.count,
                      std::abs(change.with_callees));
  };
  std::ranges::stable_sort(rows_, std::greater(), size);
}

Change EventChanges::between(const Tally& before, const Tally& after) const {
  Change change{before, after, new_.scaled(after) - old_.scaled(before)};
  if (old_.scaled(before) > 0) change.percent = 100 * change.difference / old_.scaled(before);
  return change;
}

void EventChanges::add_row(const Report& comparison, std::size_t row) {
  const std::span<const Tally> cells = comparison.rows.cells(row);
  Change change = between(cells[*old_.info.column], cells[*new_.info.column]);
  change.row = row;

  const std::span<const Tally> inclusive =
      comparison.inclusive ? comparison.inclusive->cells(row) : cells;
  const Tally& inclusive_before = inclusive[*old_.info.column];
  const Tally& inclusive_after = inclusive[*new_.info.column];
  if (inclusive_before.count == 0 && inclusive_after.count == 0) return;
  if (inclusive_before.count == 0) change.presence = Change::Presence::kNew;
  if (inclusive_after.count == 0) change.presence = Change::Presence::kGone;
  change.with_callees = between(inclusive_before, inclusive_after).difference;

  // The other engines count the rows of threads exactly.
  if (comparison.keys.need_code() || comparison.engine == "user") {
    const double variance =
        sampling_variance(old_, change.before) + sampling_variance(new_, change.after);
    change.is_noise = change.difference != 0 &&
                      std::abs(change.difference) < kNoiseDeviations * std::sqrt(variance);
  }
  rows_.push_back(change);
}

Change EventChanges::rest(std::size_t first) const {
  Tally before;
  Tally after;
  for (const Change& change : std::span(rows_).subspan(first)) {
    before += change.before;
    after += change.after;
  }
  return between(before, after);
}

Change EventChanges::unattributed() const {
  return between({.count = old_.unattributed}, {.count = new_.unattributed});
}

Change EventChanges::total() const {
  return between(old_.total, new_.total);
}

}  // namespace perftally
