// Fits the columns of `top` into a width. A number is shown whole, or its column not at all.
#pragma once

#include "commands/top/screen/text.h"
#include "commands/top/table.h"

namespace perftally {

class TopGrid {
 public:
  struct Contents {
    const Keys& keys;
    // One for each column of values.
    std::vector<std::string> titles;
    TopOrder order;
    std::optional<std::size_t> share_column;
    // All that will be drawn.
    std::span<const TopEntry> rows;
    std::span<const TopEntry> sums;
  };

  TopGrid(const Contents& contents, std::size_t width, const Typesetter& type);

  // A long title takes two lines.
  ScreenLine heading(bool upper) const;
  ScreenLine row(const TopEntry& entry) const;
  ScreenLine sum(const TopEntry& entry, Ink ink) const;
  // It tells of the columns that do not fit.
  ScreenLine rule() const;

 private:
  struct Slot {
    // Among the keys, or among the values.
    std::size_t index = 0;
    std::wstring upper;
    std::wstring lower;
    Align align = Align::kRight;
    bool is_sorted = false;
    bool keeps_end = false;
    std::size_t width = 0;
    // What it can do with, and what it can use.
    std::size_t least = 0;
    std::size_t most = 0;
  };

  void measure_keys(const Contents& contents);
  void measure_values(const Contents& contents);
  void make_room_for(Slot& value);
  void choose_values(std::size_t needed);
  void widen_keys(std::size_t room, bool fully);
  static std::size_t span_of(std::span<const Slot> slots);
  std::size_t spare() const;
  void append_values(ScreenLine& line, const TopEntry& entry, Ink ink) const;

  const Typesetter& type_;
  std::size_t width_;
  bool descending_;
  std::vector<Slot> keys_;
  std::vector<Slot> values_;
  std::size_t values_before_ = 0;
  std::size_t values_after_ = 0;
  std::size_t bar_width_ = 0;
  std::wstring bar_title_;
};

}  // namespace perftally
