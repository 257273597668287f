// Lays out a whole screen of `top` as lines of styled text, for any size of terminal. It does no
// I/O.
#pragma once

#include "commands/top/interval.h"
#include "commands/top/screen/text_layout.h"
#include "commands/top/view.h"

namespace perftally {

struct TopScreenInput {
  const RunInfo& run;
  const TopColumns& columns;
  const TopView& view;
  // Null until there is an interval that can show the view.
  const TopInterval* interval = nullptr;
  std::vector<std::string> warnings;
  // A one-line message, such as the latest warning.
  std::string notice;
  // Set for the table that is printed at exit, which has no key hints and no blank lines.
  bool is_printout = false;
};

struct TopScreen {
  // The lines fit the terminal's width and height.
  std::vector<ScreenLine> lines;
  ScrollRange scroll_range;
};

TopScreen compose_screen(const TopScreenInput& input, ScreenSize size, const TextLayout& layout);

}  // namespace perftally
