#include "commands/top/screen/pages.h"

#include <array>

namespace perftally {
namespace {

struct HelpItem {
  std::string_view term;
  // Empty for a heading.
  std::string_view meaning;
};

constexpr auto kHelpItems = std::to_array<HelpItem>({
    {"Keys", ""},
    {"t p n c u d", "threads, processes, names, cgroups, CPUs, dies; Tab steps"},
    {"Left Right", "sort by the next column, and bring it into view; also < >"},
    {"r", "reverse the order"},
    {"/", "filter by text: a|b for either, !a for the rest; Esc clears"},
    {"Up Down", "scroll; also j k, PgUp PgDn, Home End"},
    {"Space", "pause; views, sorting and the filter still work"},
    {"w", "warnings"},
    {"Ctrl-L", "redraw the screen"},
    {"q", "quit"},
    {"The table", ""},
    {"CPU%", "time on a CPU; 100 is one whole CPU"},
    {"/s", "per second of the last interval; M, G and T are powers of 1,000"},
    {"-", "no value: not counted there, or a metric lacks an input"},
    {"~", "counted for a part of the time, and scaled up"},
    {"unattributed", "in no row, as uncore counts are in a view of tasks"},
    {"total", "the rows, those off screen or filtered out, and unattributed"},
    {"idle", "what the idle tasks counted, which is in no other line"},
});

void add_paragraph(std::vector<ScreenLine>& lines, std::wstring term, std::size_t indent,
                   std::string_view text, std::size_t width, const TextLayout& layout) {
  if (width < 2 * indent) {
    lines.push_back({{std::exchange(term, {}), TextStyle::kAccent}});
    indent = 0;
  }
  for (std::wstring& piece : layout.wrap(layout.to_display_text(text), width - indent))
    lines.push_back({{layout.pad_or_cut(std::exchange(term, {}), indent), TextStyle::kAccent},
                     {std::move(piece)}});
}

}  // namespace

std::vector<ScreenLine> help_page(std::size_t width, const TextLayout& layout) {
  constexpr std::size_t kIndent = 16;
  std::vector<ScreenLine> lines;
  for (const auto& [term, meaning] : kHelpItems) {
    if (meaning.empty())
      lines.insert(lines.end(), {{}, {{layout.to_display_text(term), TextStyle::kBold}}});
    else
      add_paragraph(lines, L"  " + layout.to_display_text(term), kIndent, meaning, width, layout);
  }
  return lines;
}

std::vector<ScreenLine> warnings_page(const std::vector<std::string>& warnings, std::size_t width,
                                      const TextLayout& layout) {
  std::vector<ScreenLine> lines{
      {}, {{warnings.empty() ? L"No warnings" : L"Warnings", TextStyle::kBold}}};
  for (const std::string& warning : warnings)
    add_paragraph(lines, L"  *", 4, warning, width, layout);
  return lines;
}

}  // namespace perftally
