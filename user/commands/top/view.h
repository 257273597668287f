// What the user of `top` has chosen to see, and how each key press changes that. It needs no
// terminal, so tests drive it directly.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "commands/top/columns.h"

namespace perftally {

// One of the views. `key` is the keyboard key that selects it, and `keys` split its rows, as in
// --by.
struct TopTab {
  char key;
  std::string_view title;
  Keys keys;
};

inline constexpr std::array kTopTabs{
    TopTab{'t', "threads", {.thread = true}}, TopTab{'p', "processes", {.process = true}},
    TopTab{'n', "names", {.comm = true}},     TopTab{'c', "cgroups", {.cgroup = true}},
    TopTab{'u', "CPUs", {.cpu = true}},       TopTab{'d', "dies", {.die = true}}};

// A key press: either the byte that was typed, or one of these.
enum class TopKey : int {
  kTab = '\t',
  kEnter = '\n',
  kEscape = 0x1b,
  kBackspace = 0x100,
  kUp,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
};

// How far the screen that was last drawn can scroll, in lines.
struct ScrollRange {
  std::size_t page = 1;
  std::size_t last_offset = 0;
};

struct TopView {
  enum class Page { kTable, kHelp, kWarnings };

  Keys keys{.thread = true};
  // The keys of --by, which Tab cycles back to.
  Keys first_keys{.thread = true};
  // The name of the sort column. A view that lacks that column uses its default order.
  std::string sort;
  bool reversed = false;
  std::string filter;
  // While the filter is being typed, this holds the previous filter, which Esc restores.
  std::optional<std::string> filter_before;
  // The first visible row, or the first visible line of a text page.
  std::size_t offset = 0;
  Page page = Page::kTable;
  bool paused = false;
  bool quits = false;

  void press(TopKey key, const TopColumns& columns, const ScrollRange& scroll_range);
};

// The names of a view's columns: those of its keys, and then those of the values.
std::vector<std::string> column_names(const Keys& keys, const TopColumns& columns);

struct TopOrder {
  // An index into column_names().
  std::size_t column = 0;
  // The index among the value columns, if the sort column is one of them.
  std::optional<std::size_t> value;
  bool descending = false;
};

TopOrder order_of(const TopView& view, const TopColumns& columns);

// Resolves the argument of --sort to a column's name. Throws if the view has no such column.
std::string find_column(std::string_view word, const Keys& keys, const TopColumns& columns);

}  // namespace perftally
