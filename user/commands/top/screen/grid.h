// Fits the columns of `top` into the terminal's width. A number is never cut: if its column does
// not fit, the column is left out.
#pragma once

#include "commands/top/screen/text_layout.h"
#include "commands/top/table.h"

namespace perftally {

class TopGrid {
 public:
  struct Contents {
    const Keys& keys;
    // One title for each value column.
    std::vector<std::string> titles;
    TopOrder order;
    // The value column whose share of the total the bars show.
    std::optional<std::size_t> share_column;
    // The rows and the summary lines that will be drawn.
    std::span<const TopEntry> rows;
    std::span<const TopEntry> sums;
  };

  TopGrid(const Contents& contents, std::size_t width, const TextLayout& layout);

  // A long title takes two lines, and `upper` selects the first.
  ScreenLine heading(bool upper) const;
  ScreenLine row(const TopEntry& entry) const;
  ScreenLine sum(const TopEntry& entry, TextStyle style) const;
  // The line above the total. It also says how many columns do not fit.
  ScreenLine rule() const;

 private:
  // The title and the width of one column on the screen.
  struct Slot {
    // An index into the key columns, or into the value columns.
    std::size_t index = 0;
    // The two lines of the title. A short title uses only the lower line.
    std::wstring upper;
    std::wstring lower;
    Align align = Align::kRight;
    bool is_sorted = false;
    // Text that is too long loses its start instead of its end. This is set for a cgroup's path.
    bool cuts_start = false;
    std::size_t width = 0;
    // A value column needs `min_width` to show its numbers. A key column needs `max_width` to show
    // all of its text.
    std::size_t min_width = 0;
    std::size_t max_width = 0;
  };

  void measure_keys(const Contents& contents);
  void measure_values(const Contents& contents);
  void shrink_to_show(Slot& value);
  void choose_values(std::size_t needed);
  void widen_keys(std::size_t available, bool fully);
  static std::size_t total_width(std::span<const Slot> slots);
  std::size_t unused_width() const;
  void append_values(ScreenLine& line, const TopEntry& entry, TextStyle style) const;

  const TextLayout& layout_;
  std::size_t width_;
  bool descending_;
  std::vector<Slot> keys_;
  std::vector<Slot> values_;
  // How many value columns do not fit, to the left and to the right of the visible ones.
  std::size_t hidden_left_ = 0;
  std::size_t hidden_right_ = 0;
  std::size_t bar_width_ = 0;
  std::wstring bar_title_;
};

}  // namespace perftally
