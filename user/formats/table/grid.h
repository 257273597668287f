// Lays out lines of cells in aligned columns.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/writer.h"

namespace perftally {

enum class Align { kLeft, kRight };

struct GridLine {
  // Runs across the first `title_columns` columns, in place of their cells.
  std::string title;
  std::vector<std::string> cells;
  // A line of dashes instead.
  bool rule = false;
};

using Emit = std::function<void(const GridLine&)>;

struct Grid {
  std::vector<Align> columns;
  std::size_t title_columns = 0;
  // Hands over every line. It is called twice, to measure and to write, so no line is stored.
  std::function<void(const Emit&)> lines;
};

void write_grid(const Grid& grid, const Sink& sink);

}  // namespace perftally
