#include "formats/table/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/wide.h"
#include "formats/escape.h"

namespace perftally {
namespace {

constexpr std::string_view kGap = "  ";

std::size_t span_width(const std::vector<std::size_t>& widths, std::size_t columns) {
  const auto end = widths.begin() + static_cast<std::ptrdiff_t>(columns);
  return std::accumulate(widths.begin(), end, (columns - 1) * kGap.size());
}

std::vector<std::size_t> measure_columns(const Grid& grid) {
  std::vector<std::size_t> widths(grid.columns.size());
  std::size_t title_width = 0;
  grid.lines([&](const GridLine& line) {
    title_width = std::max(title_width, display_width(line.title));
    std::size_t column = line.title.empty() ? 0 : grid.title_columns;
    for (const std::string& cell : line.cells) {
      widths[column] = std::max(widths[column], display_width(cell));
      ++column;
    }
  });
  if (title_width > 0)
    widths[grid.title_columns - 1] +=
        saturating_sub(title_width, span_width(widths, grid.title_columns));
  return widths;
}

}  // namespace

void write_grid(const Grid& grid, const Sink& sink) {
  const std::vector<std::size_t> widths = measure_columns(grid);
  // One very long name in the last column must not make the line of dashes as long.
  constexpr std::size_t kRuledWidth = 40;
  const std::size_t beyond_rule =
      grid.columns.back() == Align::kLeft ? saturating_sub(widths.back(), kRuledWidth) : 0;
  grid.lines([&](const GridLine& line) {
    std::string text;
    std::size_t column = 0;
    if (line.rule) text.assign(span_width(widths, widths.size()) - beyond_rule, '-');
    if (!line.title.empty()) {
      column = grid.title_columns;
      text = fmt::format("{:<{}}{}", line.title, span_width(widths, column), kGap);
    }
    for (const std::string& cell : line.cells) {
      const std::string padding(widths[column] - display_width(cell), ' ');
      text += grid.columns[column++] == Align::kLeft ? cell + padding : padding + cell;
      text += kGap;
    }
    text.erase(text.find_last_not_of(' ') + 1);
    sink(text + "\n");
  });
}

}  // namespace perftally
