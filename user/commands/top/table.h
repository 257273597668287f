// The rows of a view of `top`, filtered and sorted, and the sums that make them add up.
#pragma once

#include "commands/top/interval.h"
#include "commands/top/view.h"

namespace perftally {

// A line of the table, as text.
struct TopEntry {
  // A cell for each key. A sum has one label in their place.
  std::vector<std::string> keys;
  std::vector<std::string> values;
  // What it has of the total that the bars show, from 0 to 1.
  double share = 0;
};

class TopTable {
 public:
  // The interval can show the view. `columns` must outlive the table.
  TopTable(const TopInterval& interval, const TopColumns& columns, const TopView& view);

  // The rows that pass the filter.
  std::size_t size() const { return shown_.size(); }
  TopEntry row(std::size_t rank) const;
  // Those of them that are not among the `count` from `first`.
  TopEntry off_screen(std::size_t first, std::size_t count) const;

  // Each is empty if there is no such thing.
  std::optional<TopEntry> filtered_out() const;
  std::optional<TopEntry> unattributed() const;
  std::optional<TopEntry> idle() const;
  TopEntry total() const;

  // The column of values whose shares the entries have: the sorted one if it adds up, or the first.
  std::optional<std::size_t> share_column() const { return share_column_; }
  // Whether the column's event was counted for a part of the time only.
  bool is_scaled(std::size_t column) const;

 private:
  struct Ranked {
    std::size_t row;
    Figure value;
  };

  void sort(const TopOrder& order, const std::string& name);
  TopEntry entry(std::vector<std::string> keys, const std::vector<Figure>& values) const;
  TopEntry sum(std::string label, const std::vector<std::size_t>& rows) const;
  const Report& report() const { return folded_.sheet.report; }

  const TopColumns& columns_;
  FoldedView folded_;
  std::vector<Figure> totals_;
  std::optional<std::size_t> share_column_;
  std::vector<Ranked> shown_;
  std::vector<std::size_t> filtered_out_;
};

// Whether any cell holds one of the filter's parts, which have `|` between them, in any letter
// case. A `!` in front turns the answer round.
bool passes_filter(std::string_view filter, const std::vector<std::string>& cells);

// In at most 7 characters up to 10^21, such as "0.25", "12,345" or "1.23M". Only 0 is "0".
std::string short_number(double value);

}  // namespace perftally
