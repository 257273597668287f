#include "commands/stat/gate.h"

#include <utility>

namespace perftally {

void Gate::set_all(bool open) {
  open_ = open;
  exceptions_.clear();
}

bool Gate::is_open(std::size_t column) const {
  const auto found = exceptions_.find(column);
  return found == exceptions_.end() ? open_ : found->second;
}

void Gate::pass(Snapshot snapshot, bool is_last) {
  elapsed_ns_ = snapshot.elapsed_ns;
  const Snapshot earlier = std::exchange(previous_, is_last ? Snapshot() : snapshot);
  Snapshot delta = subtract(std::move(snapshot), earlier);

  Rows& rows = delta.rows;
  bool any_open = open_ && exceptions_.empty();
  for (std::size_t column = 0; column < delta.totals.events.size(); ++column) {
    any_open |= is_open(column);
    if (is_open(column)) continue;
    delta.totals.events[column] = {};
    for (std::size_t row = 0; row < rows.size(); ++row) rows.cells(row)[column] = {};
  }
  if (!any_open) {
    delta.totals.losses = {};
    delta.elapsed_ns = 0;
  }
  std::vector<bool> gained(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) gained[row] = !all_empty(rows.cells(row));
  rows.keep(gained);

  if (kept_)
    add(*kept_, delta);
  else
    kept_ = std::move(delta);
}

Snapshot Gate::take() {
  return std::exchange(kept_, std::nullopt).value();
}

}  // namespace perftally
