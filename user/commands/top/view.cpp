#include "commands/top/view.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/strings.h"
#include "base/wide.h"
#include "formats/table/cells.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxFilterBytes = 256;
constexpr TopKey kClearLine{'U' - '@'};

// Maps the keys of vi and less to the keys that they stand for.
TopKey resolve_key_alias(TopKey key) {
  constexpr std::array<std::pair<char, TopKey>, 6> kAliases{{{'k', TopKey::kUp},
                                                             {'j', TopKey::kDown},
                                                             {'<', TopKey::kLeft},
                                                             {'>', TopKey::kRight},
                                                             {'g', TopKey::kHome},
                                                             {'G', TopKey::kEnd}}};
  for (const auto& [letter, meaning] : kAliases)
    if (key == TopKey{letter}) return meaning;
  return key == TopKey{'h'} ? TopKey{'?'} : key;
}

void erase_character(std::string& text) {
  while (!text.empty() && (static_cast<unsigned char>(text.back()) & 0xc0U) == 0x80)
    text.pop_back();
  if (!text.empty()) text.pop_back();
}

void edit_filter(TopView& view, TopKey key) {
  if (key == TopKey::kEscape) view.filter = *view.filter_before;
  if (key == TopKey::kEscape || key == TopKey::kEnter) view.filter_before.reset();
  if (key == TopKey::kBackspace) erase_character(view.filter);
  if (key == kClearLine) view.filter.clear();
  if (raw(key) >= ' ' && raw(key) <= 0xff && view.filter.size() < kMaxFilterBytes)
    view.filter += static_cast<char>(key);
  view.offset = 0;
}

std::optional<std::size_t> scrolled(std::size_t offset, TopKey key,
                                    const ScrollRange& scroll_range) {
  const std::size_t step = key == TopKey::kUp || key == TopKey::kDown ? 1 : scroll_range.page;
  offset = std::min(offset, scroll_range.last_offset);
  if (key == TopKey::kUp || key == TopKey::kPageUp) return saturating_sub(offset, step);
  if (key == TopKey::kDown || key == TopKey::kPageDown)
    return std::min(offset + step, scroll_range.last_offset);
  if (key == TopKey::kHome) return 0;
  if (key == TopKey::kEnd) return scroll_range.last_offset;
  return std::nullopt;
}

Keys next_keys(const TopView& view) {
  std::vector<Keys> cycle;
  cycle.reserve(kTopTabs.size() + 1);
  for (const TopTab& tab : kTopTabs) cycle.push_back(tab.keys);
  if (std::ranges::find(cycle, view.first_keys) == cycle.end()) cycle.push_back(view.first_keys);
  const auto at = std::ranges::find(cycle, view.keys) - cycle.begin();
  return cycle[static_cast<std::size_t>(at + 1) % cycle.size()];
}

void step_sort(TopView& view, bool forward, const TopColumns& columns) {
  const std::vector<std::string> names = column_names(view.keys, columns);
  const std::size_t at = order_of(view, columns).column;
  if (forward ? at + 1 == names.size() : at == 0) return;
  view.sort = names[forward ? at + 1 : at - 1];
  view.reversed = false;
}

void press_on_table(TopView& view, TopKey key, const TopColumns& columns) {
  if (key == TopKey{' '}) {
    view.paused = !view.paused;
    return;
  }
  const auto* tab =
      std::ranges::find_if(kTopTabs, [&](const TopTab& one) { return key == TopKey{one.key}; });
  if (tab != kTopTabs.end())
    view.keys = tab->keys;
  else if (key == TopKey::kTab)
    view.keys = next_keys(view);
  else if (key == TopKey::kLeft || key == TopKey::kRight)
    step_sort(view, key == TopKey::kRight, columns);
  else if (key == TopKey{'r'})
    view.reversed = !view.reversed;
  else if (key == TopKey{'/'})
    view.filter_before = view.filter;
  else if (key == TopKey::kEscape)
    view.filter.clear();
  else if (key == TopKey{'?'} || key == TopKey{'w'})
    view.page = key == TopKey{'w'} ? TopView::Page::kWarnings : TopView::Page::kHelp;
  else
    return;
  view.offset = 0;
}

}  // namespace

void TopView::press(TopKey key, const TopColumns& columns, const ScrollRange& scroll_range) {
  if (filter_before) return edit_filter(*this, key);
  key = resolve_key_alias(key);
  if (const auto moved = scrolled(offset, key, scroll_range)) {
    offset = *moved;
  } else if (page != Page::kTable) {
    page = Page::kTable;
    offset = 0;
  } else if (key == TopKey{'q'}) {
    quits = true;
  } else {
    press_on_table(*this, key, columns);
  }
}

std::vector<std::string> column_names(const Keys& keys, const TopColumns& columns) {
  std::vector<std::string> names;
  // In capitals, so that they differ from those of events and metrics.
  for (const KeyCell& key : key_cells(keys, {})) names.push_back(key.title);
  for (const TopColumns::Column& column : columns.all()) names.push_back(lower(column.name));
  return names;
}

TopOrder order_of(const TopView& view, const TopColumns& columns) {
  const std::vector<std::string> names = column_names(view.keys, columns);
  const std::size_t keys = names.size() - columns.all().size();
  auto at = static_cast<std::size_t>(std::ranges::find(names, view.sort) - names.begin());
  if (at == names.size()) at = view.keys.need_task() && keys < names.size() ? keys : 0;
  if (at < keys) return {at, std::nullopt, view.reversed};
  return {at, at - keys, !view.reversed};
}

std::string find_column(std::string_view word, const Keys& keys, const TopColumns& columns) {
  std::vector<std::string> names = column_names(keys, columns);
  const auto named = [&](std::string_view wanted) {
    return std::ranges::find_if(
        names, [&](const std::string& name) { return equals_ignore_case(name, wanted); });
  };
  if (const auto found = named(trim(word)); found != names.end()) return *found;
  for (const TopColumns::Column& column : columns.all())
    if (!column.alias.empty() && equals_ignore_case(column.alias, trim(word)))
      return lower(column.name);
  for (const auto& [alias, name] : {std::pair{"cpu", kCpuColumn},
                                    {"comm", "command"},
                                    {"name", "command"},
                                    {"faults", "page-faults"},
                                    {"cs", "context-switches"}})
    if (equals_ignore_case(alias, trim(word)) && named(name) != names.end()) return *named(name);
  throw Error(fmt::format("--sort cannot be '{}'", word),
              "the columns of this view are " + lower(join(names, ", ")));
}

}  // namespace perftally
