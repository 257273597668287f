#include "fuzz/invariants.h"

#include <cstdio>
#include <cstdlib>

#include "base/wide.h"
#include "model/report.h"

namespace perftally::test {

void fail_invariant(std::string_view rule, std::string_view detail) {
  std::fprintf(stderr, "broken rule: %s\n%s\n", std::string(rule).c_str(),
               std::string(detail).c_str());
  std::abort();
}

void require_reconciled(const Report& report) {
  const Rows& rows = report.rows;
  for (const EventResult& event : report.events) {
    if (!event.info.column) continue;
    Wide sum = event.unattributed;
    for (std::size_t row = 0; row < rows.size(); ++row)
      sum += rows.cells(row)[*event.info.column].count;
    require(sum == event.total.count, "rows and the unattributed add up to the total");
  }
  if (!report.profile) return;

  std::map<RowId, std::size_t> places;
  for (std::size_t row = 0; row < rows.size(); ++row) places[rows.label(row).id] = row;
  std::map<std::pair<RowId, std::size_t>, Wide> sums;
  for (const auto& [key, count, samples] : report.profile->cells) {
    require(places.contains(key.row) && key.column < rows.columns(), "a stack has a cell");
    const Wide sum = sums[{key.row, key.column}] += count;
    require(sum <= rows.cells(places[key.row])[key.column].count, "stacks fit into their row");
  }
}

}  // namespace perftally::test
