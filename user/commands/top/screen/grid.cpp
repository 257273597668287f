#include "commands/top/screen/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/strings.h"
#include "base/wide.h"
#include "formats/table/cells.h"

namespace perftally {
namespace {

// The gap after each column. Its first cell holds the sort arrow.
constexpr std::size_t kTopGap = 2;
// Most ids, names and values fit these, so columns stay in place from one interval to the next.
constexpr std::size_t kIdWidth = 7;
constexpr std::size_t kCommWidth = 15;
constexpr std::size_t kValueWidth = 7;
// The width for the labels of the summary lines, which span the key columns.
constexpr std::size_t kLabelWidth = 22;
constexpr std::size_t kMaxTitleWidth = 24;
constexpr std::size_t kMinNameWidth = 6;
constexpr std::size_t kMinBarWidth = 16;
constexpr std::size_t kMaxBarWidth = 60;

// Returns where to break a title into two lines so that it is narrowest, or 0 to leave it whole.
std::size_t title_break(std::wstring_view title) {
  const auto longer_part = [&](std::size_t at) { return std::max(at, title.size() - at); };
  std::size_t best = 0;
  for (std::size_t at = 1; title.size() > kValueWidth && at + 2 < title.size(); ++at)
    if (std::wstring_view(L"-_/.:, ").find(title[at - 1]) != std::wstring_view::npos &&
        longer_part(at) < longer_part(best))
      best = at;
  return best;
}

}  // namespace

TopGrid::TopGrid(const Contents& contents, std::size_t width, const TextLayout& layout)
    : layout_(layout), width_(width), descending_(contents.order.descending) {
  measure_keys(contents);
  measure_values(contents);
  if (!values_.empty()) choose_values(contents.order.value.value_or(0));
  widen_keys(unused_width(), true);
  if (contents.share_column && unused_width() > kMinBarWidth && hidden_right_ == 0) {
    bar_width_ = std::min(unused_width() - 1, kMaxBarWidth);
    bar_title_ = layout_.to_display_text("share of " + contents.titles[*contents.share_column]);
  }
}

void TopGrid::measure_keys(const Contents& contents) {
  for (const KeyCell& key : key_cells(contents.keys, {})) {
    Slot slot{.index = keys_.size(),
              .lower = layout_.to_display_text(key.title),
              .align = key.align,
              .is_sorted = contents.order.column == keys_.size(),
              .cuts_start = key.title == "CGROUP",
              .max_width = key.title.size()};
    for (const TopEntry& row : contents.rows)
      slot.max_width =
          std::max(slot.max_width, layout_.width(layout_.to_display_text(row.keys[slot.index])));
    const bool is_name = key.title == "COMMAND" || slot.cuts_start;
    if (key.title.ends_with("ID")) slot.max_width = std::max(slot.max_width, kIdWidth);
    if (is_name) slot.max_width = std::max(slot.max_width, kCommWidth);
    slot.width = is_name ? kMinNameWidth : slot.max_width;
    keys_.push_back(std::move(slot));
  }
}

void TopGrid::measure_values(const Contents& contents) {
  for (const std::string& text : contents.titles) {
    const std::wstring title = layout_.to_display_text(text);
    const std::size_t at = title_break(title);
    Slot slot{.index = values_.size(),
              .upper = title.substr(0, at > 0 && title[at - 1] == L' ' ? at - 1 : at),
              .lower = title.substr(at),
              .is_sorted = contents.order.value == values_.size()};
    for (const std::span<const TopEntry> entries : {contents.rows, contents.sums})
      for (const TopEntry& entry : entries)
        slot.min_width = std::max(slot.min_width, entry.values[slot.index].size());
    const std::size_t title_width = std::max(layout_.width(slot.upper), layout_.width(slot.lower));
    slot.width = std::max({slot.min_width, kValueWidth, std::min(title_width, kMaxTitleWidth)});
    values_.push_back(std::move(slot));
  }
}

std::size_t TopGrid::total_width(std::span<const Slot> slots) {
  std::size_t sum = 0;
  for (const Slot& slot : slots) sum += slot.width + kTopGap;
  return sum;
}

// The last column needs only the first cell of its gap.
std::size_t TopGrid::unused_width() const {
  return saturating_sub(width_ + 1, total_width(keys_) + total_width(values_));
}

// On a narrow screen, drop the leading key columns, then cut the title, and then cut the last key.
void TopGrid::shrink_to_show(Slot& value) {
  const auto excess = [&] {
    return saturating_sub(total_width(keys_) + value.width + kTopGap - 1, width_);
  };
  while (excess() > 0 && keys_.size() > 1) keys_.erase(keys_.begin());
  value.width -= std::min(excess(), value.width - value.min_width);
  keys_.back().width -= std::min(excess(), keys_.back().width - 1);
}

void TopGrid::choose_values(std::size_t needed) {
  shrink_to_show(values_[needed]);
  const std::vector<Slot> all = std::exchange(values_, {values_[needed]});
  widen_keys(unused_width(), false);

  const auto fits = [&](std::size_t first, std::size_t end) {
    return total_width(keys_) + total_width(std::span(all).subspan(first, end - first)) <=
           width_ + 1;
  };
  std::size_t first = needed;
  std::size_t end = needed;
  if (fits(first, end + 1)) {
    for (++end; first > 0 && fits(first - 1, end);) --first;
    while (end < all.size() && fits(first, end + 1)) ++end;
  }
  const auto chosen = std::span(all).subspan(first, end - first);
  values_.assign(chosen.begin(), chosen.end());
  hidden_left_ = first;
  hidden_right_ = all.size() - end;
}

// Long names get their full width only once the values have theirs.
void TopGrid::widen_keys(std::size_t available, bool fully) {
  const auto widen = [&](Slot& slot, std::size_t wanted) {
    const std::size_t added = std::min(available, saturating_sub(wanted, slot.width));
    slot.width += added;
    available -= added;
  };
  for (Slot& slot : keys_)
    widen(slot, fully ? slot.max_width
                      : std::min(slot.max_width, slot.cuts_start ? width_ / 3 : kCommWidth));
  if (const std::size_t span = total_width(keys_) - kTopGap; span < kLabelWidth)
    widen(keys_.back(), keys_.back().width + kLabelWidth - span);
}

ScreenLine TopGrid::heading(bool upper) const {
  ScreenLine line;
  const wchar_t mark = descending_ ? layout_.symbol(L'▼', L'v') : layout_.symbol(L'▲', L'^');
  for (const std::vector<Slot>* slots : {&keys_, &values_}) {
    for (const Slot& slot : *slots) {
      std::wstring text =
          layout_.pad_or_cut(upper ? slot.upper : slot.lower, slot.width, slot.align) + L' ';
      if (slot.is_sorted && !upper) text[text.find_last_not_of(L' ') + 1] = mark;
      line.push_back({text, slot.is_sorted ? TextStyle::kSelected : TextStyle::kHeading});
      line.push_back({L" ", TextStyle::kHeading});
    }
  }
  if (bar_width_ > 0 && !upper)
    line.push_back({layout_.pad_or_cut(bar_title_, bar_width_), TextStyle::kHeading});
  if (layout_.width(line) > width_) line.pop_back();
  line.push_back(
      {std::wstring(saturating_sub(width_, layout_.width(line)), L' '), TextStyle::kHeading});
  return line;
}

void TopGrid::append_values(ScreenLine& line, const TopEntry& entry, TextStyle style) const {
  for (const Slot& slot : values_) {
    const std::string& text = entry.values[slot.index];
    const bool is_nothing = text.find_first_not_of("-0.") == std::string::npos;
    line.push_back({std::wstring(kTopGap, L' ')});
    line.push_back(
        {layout_.pad_or_cut(layout_.to_display_text(text), slot.width, Align::kRight),
         is_nothing ? TextStyle::kDim
                    : (slot.is_sorted && style == TextStyle::kPlain ? TextStyle::kBold : style)});
  }
  const auto length =
      static_cast<std::size_t>(std::lround(entry.share * static_cast<double>(bar_width_)));
  if (length > 0)
    line.push_back({std::wstring(kTopGap, L' ') + std::wstring(length, layout_.symbol(L'■', L'#')),
                    style == TextStyle::kPlain ? TextStyle::kAccent : TextStyle::kDim});
}

ScreenLine TopGrid::row(const TopEntry& entry) const {
  ScreenLine line;
  for (const Slot& slot : keys_) {
    std::wstring text = layout_.pad_or_cut(layout_.to_display_text(entry.keys[slot.index]),
                                           slot.width, slot.align, slot.cuts_start);
    line.push_back({text.insert(0, line.empty() ? 0 : kTopGap, L' ')});
  }
  append_values(line, entry, TextStyle::kPlain);
  return line;
}

ScreenLine TopGrid::sum(const TopEntry& entry, TextStyle style) const {
  const std::size_t available = total_width(keys_) - kTopGap;
  std::string_view label = entry.keys.front();
  // "total" says more than "total, 1..." does.
  if (label.size() > available && std::isalpha(label.front()) != 0)
    label = label.substr(0, label.find(','));
  ScreenLine line{{layout_.pad_or_cut(layout_.to_display_text(label), available), style}};
  append_values(line, entry, style);
  return line;
}

ScreenLine TopGrid::rule() const {
  std::vector<std::string> parts;
  if (hidden_left_ > 0) parts.push_back(fmt::format("< {} more", hidden_left_));
  if (hidden_right_ > 0) parts.push_back(fmt::format("{} more >", hidden_right_));
  std::wstring text =
      parts.empty() ? L"" : layout_.to_display_text(" columns: " + join(parts, ", ") + " ");
  if (text.size() > width_) text.clear();
  return {{std::wstring(width_ - text.size(), layout_.symbol(L'─', L'-')), TextStyle::kDim},
          {text, TextStyle::kAccent}};
}

}  // namespace perftally
