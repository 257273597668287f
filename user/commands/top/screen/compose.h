// Composes a whole screen of `top` from plain values, for any size of terminal.
#pragma once

#include "commands/top/interval.h"
#include "commands/top/screen/text.h"
#include "commands/top/view.h"

namespace perftally {

struct TopScene {
  const RunInfo& run;
  const TopColumns& columns;
  const TopView& view;
  // Null until there is one that can show the view.
  const TopInterval* interval = nullptr;
  std::vector<std::string> warnings;
  // A line of news, such as the latest warning.
  std::string notice;
  // It is printed, to stay: without help on keys, and no higher than it needs.
  bool is_printout = false;
};

struct TopScreen {
  // None is wider than the terminal, and they are no more than it has.
  std::vector<ScreenLine> lines;
  TopExtent extent;
};

TopScreen compose_screen(const TopScene& scene, ScreenSize size, const Typesetter& type);

}  // namespace perftally
