// Lays out lines of cells in aligned columns. Every command's text tables use it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/writer.h"

namespace perftally {

enum class Align { kLeft, kRight };

struct GridLine {
  // If not empty, this text spans the first `title_columns` columns, in place of their cells.
  std::string title;
  std::vector<std::string> cells;
  // If set, the line is a row of dashes.
  bool rule = false;
};

using EmitLine = std::function<void(const GridLine&)>;

struct Grid {
  std::vector<Align> columns;
  std::size_t title_columns = 0;
  // Emits every line. It is called twice, to measure and to write, so no line is stored.
  std::function<void(const EmitLine&)> lines;
};

void write_grid(const Grid& grid, const Sink& sink);

}  // namespace perftally
