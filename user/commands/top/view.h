// What the user of `top` has chosen to see, and how each key changes that.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "commands/top/columns.h"

namespace perftally {

struct TopTab {
  char key;
  std::string_view title;
  Keys keys;
};

inline constexpr std::array kTopTabs{
    TopTab{'t', "threads", {.thread = true}}, TopTab{'p', "processes", {.process = true}},
    TopTab{'n', "names", {.comm = true}},     TopTab{'c', "cgroups", {.cgroup = true}},
    TopTab{'u', "CPUs", {.cpu = true}},       TopTab{'d', "dies", {.die = true}}};

// A byte that was typed, or one of these.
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

// How far the last screen could scroll.
struct TopExtent {
  std::size_t page = 1;
  std::size_t last_offset = 0;
};

struct TopView {
  enum class Page { kTable, kHelp, kWarnings };

  Keys keys{.thread = true};
  // Those of the command line, which Tab comes back to.
  Keys first_keys{.thread = true};
  // The name of a column. A view that lacks it has its usual order.
  std::string sort;
  bool reversed = false;
  std::string filter;
  // Set while the filter is being typed, to what it was before.
  std::optional<std::string> filter_before;
  // The first row, or line of another page, on the screen.
  std::size_t offset = 0;
  Page page = Page::kTable;
  bool paused = false;
  bool quits = false;

  void press(TopKey key, const TopColumns& columns, const TopExtent& extent);
};

// The names of a view's columns: those of its keys, and then those of the values.
std::vector<std::string> column_names(const Keys& keys, const TopColumns& columns);

struct TopOrder {
  // Among column_names().
  std::size_t column = 0;
  // Among the values, if it is one.
  std::optional<std::size_t> value;
  bool descending = false;
};

TopOrder order_of(const TopView& view, const TopColumns& columns);

// The name of the column that a user means by the word. Throws if the view has none.
std::string find_column(std::string_view word, const Keys& keys, const TopColumns& columns);

}  // namespace perftally
