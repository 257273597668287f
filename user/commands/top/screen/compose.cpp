#include "commands/top/screen/compose.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "base/strings.h"
#include "commands/top/screen/grid.h"
#include "commands/top/screen/pages.h"
#include "formats/losses.h"

namespace perftally {
namespace {

using KeyHints = std::vector<std::pair<std::string_view, std::string_view>>;

// The lines of the table's page. The caller sets those that it wants, and allocate_lines() clears
// those that do not fit.
struct ScreenParts {
  bool title = true;
  bool tabs = true;
  bool upper_heading = true;
  bool lower_heading = true;
  std::size_t rows = 0;
  bool off_screen = false;
  bool filtered_out = false;
  bool unattributed = false;
  bool rule = true;
  bool total = true;
  bool idle = false;
  bool caveats = false;
  bool notice = false;
  bool keys = true;
};

// Hands out the screen's lines by priority. The lines that make the rows add up are dropped last.
ScreenParts fit_parts(ScreenParts parts, std::size_t height, bool is_typing) {
  const auto grant = [&](std::initializer_list<bool*> wishes) {
    for (bool* wish : wishes) {
      *wish = *wish && height > 0;
      if (*wish) --height;
    }
  };
  const auto grant_rows = [&](std::size_t count) {
    parts.rows += std::min(count, height);
    height -= std::min(count, height);
  };
  if (is_typing) grant({&parts.keys});
  grant({&parts.total, &parts.lower_heading});
  grant_rows(1);
  grant({&parts.off_screen, &parts.filtered_out, &parts.unattributed, &parts.caveats});
  if (!is_typing) grant({&parts.keys});
  grant({&parts.title, &parts.upper_heading, &parts.notice});
  grant_rows(2);
  grant({&parts.idle, &parts.tabs, &parts.rule});
  grant_rows(height);
  return parts;
}

std::string time_of(const Report& report) {
  const std::uint64_t seconds = (report.interval_end_ns.value_or(0) + kNsPerMs) / kNsPerSecond;
  return fmt::format("{:.2f} s to {}:{:02}:{:02}",
                     static_cast<double>(report.duration_ns) / kNsPerSecond, seconds / 3600,
                     seconds / 60 % 60, seconds % 60);
}

class ScreenComposer {
 public:
  ScreenComposer(const TopScene& scene, ScreenSize size, const Typesetter& type)
      : scene_(scene), view_(scene.view), size_(size), type_(type) {}

  TopScreen compose() && {
    if (view_.page == TopView::Page::kHelp)
      add_page(help_page(size_.width, type_), {{"any key", "back"}});
    else if (view_.page == TopView::Page::kWarnings)
      add_page(warnings_page(scene_.warnings, size_.width, type_), {{"any key", "back"}});
    else if (scene_.interval == nullptr)
      add_page({tabs(), {}, {say("Counting the first interval...", Ink::kFaint)}, {}, notice()},
               {});
    else
      add_table(TopTable(*scene_.interval, scene_.columns, view_));
    for (ScreenLine& line : screen_.lines) line = type_.clip(std::move(line), size_.width);
    // Curses fills the bottom right cell by way of the cell before it, even if there is none.
    if (!screen_.lines.empty())
      screen_.lines.back() = type_.clip(std::move(screen_.lines.back()), size_.width - 1);
    return std::move(screen_);
  }

 private:
  InkedText say(std::string_view text, Ink ink = Ink::kPlain) const {
    return {type_.set(text), ink};
  }

  void add(bool has_room, ScreenLine line) {
    if (has_room) screen_.lines.push_back(std::move(line));
  }

  // Puts `right` at the right edge, and cuts `left` if both do not fit.
  ScreenLine spread(ScreenLine left, const ScreenLine& right) const {
    const std::size_t room = size_.width - std::min(size_.width, type_.width(right));
    left = type_.clip(std::move(left), room - std::min<std::size_t>(room, 1));
    left.push_back({std::wstring(room - type_.width(left), L' ')});
    left.insert(left.end(), right.begin(), right.end());
    return left;
  }

  ScreenLine title() const {
    const TopInterval* interval = scene_.interval;
    ScreenLine right;
    if (view_.paused) right = {say(" PAUSED ", Ink::kChosen), say(" ")};
    if (interval != nullptr && size_.width >= 60)
      right.push_back(
          say(fmt::format("{} engine, {}", interval->report.engine, time_of(interval->report)),
              Ink::kFaint));
    return spread({say("perftally top  ", Ink::kStrong), say(scene_.run.subject)}, right);
  }

  ScreenLine tabs() const {
    ScreenLine line;
    for (const TopTab& tab : kTopTabs) {
      const bool chosen = tab.keys == view_.keys;
      line.push_back(say(fmt::format(" {} ", tab.key), chosen ? Ink::kChosen : Ink::kAccent));
      line.push_back(say(fmt::format("{} ", tab.title), chosen ? Ink::kChosen : Ink::kPlain));
    }
    if (view_.filter.empty() || view_.filter_before) return line;
    return spread(line,
                  type_.clip({say("filter: " + view_.filter, Ink::kWarning)}, size_.width / 2));
  }

  ScreenLine notice() const { return {say(scene_.notice, Ink::kWarning)}; }

  ScreenLine key_line(KeyHints hints) const {
    if (view_.filter_before) {
      const std::wstring text = L"filter: " + type_.set(view_.filter);
      const std::size_t room =
          std::min(type_.width(text), std::max<std::size_t>(size_.width, 2) - 2);
      ScreenLine line{{type_.fit(text, room, Align::kLeft, true)}, say(" ", Ink::kChosen)};
      const ScreenLine advice{say("Enter keeps, Esc cancels", Ink::kFaint), say(" ")};
      return room + 2 + type_.width(advice) < size_.width ? spread(line, advice) : line;
    }
    if (hints.empty()) {
      hints = {{"q", "quit"},   {"?", "help"},    {"/", "filter"},
               {"< >", "sort"}, {"r", "reverse"}, {"Space", view_.paused ? "resume" : "pause"}};
      if (!scene_.warnings.empty()) hints.emplace_back("w", "warnings");
    }
    ScreenLine line;
    for (const auto& [key, meaning] : hints) {
      if (type_.width(line) + key.size() + meaning.size() + 3 >= size_.width) break;
      if (!line.empty()) line.back().text += L"  ";
      line.insert(line.end(), {say(key, Ink::kAccent), say(" " + std::string(meaning))});
    }
    return line;
  }

  // Returns the first line to show.
  std::size_t scroll(std::size_t lines, std::size_t room) {
    screen_.extent = {std::max<std::size_t>(room, 1), lines - std::min(lines, room)};
    return std::min(view_.offset, screen_.extent.last_offset);
  }

  void add_page(const std::vector<ScreenLine>& lines, KeyHints hints) {
    const bool framed = size_.height > 2;
    const std::size_t room = size_.height - (framed ? 2 : 0);
    add(framed, title());
    const std::size_t first = scroll(lines.size(), room);
    for (std::size_t at = first; at < first + room; ++at)
      add(true, at < lines.size() ? lines[at] : ScreenLine());
    if (!hints.empty() && lines.size() > room) hints.emplace_back("Up Down", "scroll");
    add(framed, key_line(std::move(hints)));
  }

  std::vector<std::string> titles(const TopTable& table) const {
    std::vector<std::string> titles;
    for (const TopColumns::Column& column : scene_.columns.all()) {
      const bool joined = column.unit.empty() || column.unit == "/s";
      titles.push_back((table.is_scaled(titles.size()) ? "~" : "") +
                       (column.name == kCpuColumn ? "CPU%" : column.name) + (joined ? "" : " ") +
                       column.unit);
    }
    return titles;
  }

  std::string caveats(const TopTable& table) const {
    std::vector<std::string> parts;
    if (const Losses& losses = scene_.interval->losses_so_far; losses != Losses{})
      parts.push_back("losses so far: " + join(list_losses(losses), ", "));
    if (scene_.interval->sampled) parts.emplace_back("rows come from samples");
    bool scaled = false;
    for (std::size_t at = 0; at < scene_.columns.all().size(); ++at) scaled |= table.is_scaled(at);
    if (scaled) parts.emplace_back("~ counted a part of the time, and scaled up");
    return join(parts, "; ");
  }

  ScreenParts plan(const TopTable& table) const {
    ScreenParts wanted{.tabs = !scene_.is_printout,
                       .filtered_out = table.filtered_out().has_value(),
                       .unattributed = table.unattributed().has_value(),
                       .idle = table.idle().has_value(),
                       .caveats = !caveats(table).empty(),
                       .notice = !scene_.notice.empty(),
                       .keys = !scene_.is_printout};
    const bool is_typing = view_.filter_before.has_value();
    wanted.off_screen = fit_parts(wanted, size_.height, is_typing).rows < table.size();
    return fit_parts(wanted, size_.height, is_typing);
  }

  void add_table(const TopTable& table) {
    const ScreenParts parts = plan(table);
    const std::size_t first = scroll(table.size(), parts.rows);
    std::vector<TopEntry> rows;
    for (std::size_t rank = first; rank < std::min(first + parts.rows, table.size()); ++rank)
      rows.push_back(table.row(rank));
    std::vector<TopEntry> sums;
    if (parts.off_screen) sums.push_back(table.off_screen(first, rows.size()));
    if (parts.filtered_out) sums.push_back(*table.filtered_out());
    if (parts.unattributed) sums.push_back(*table.unattributed());
    const std::size_t above_total = sums.size();
    sums.push_back(table.total());
    if (parts.idle) sums.push_back(*table.idle());
    const TopGrid grid({view_.keys, titles(table), order_of(view_, scene_.columns),
                        table.share_column(), rows, sums},
                       size_.width, type_);

    add(parts.title, title());
    add(parts.tabs, tabs());
    add(parts.upper_heading, grid.heading(true));
    add(parts.lower_heading, grid.heading(false));
    for (const TopEntry& row : rows) add(true, grid.row(row));
    // In views of tasks, the total stays at the bottom, so that it does not move as rows come and
    // go.
    const std::size_t blank = scene_.is_printout ? 0 : parts.rows - rows.size();
    if (view_.keys.need_task()) screen_.lines.resize(screen_.lines.size() + blank);
    for (const TopEntry& sum : std::span(sums).first(above_total))
      add(true, grid.sum(sum, Ink::kAccent));
    add(parts.rule, grid.rule());
    add(parts.total, grid.sum(sums[above_total], Ink::kStrong));
    add(parts.idle, grid.sum(sums.back(), Ink::kFaint));
    if (!view_.keys.need_task()) screen_.lines.resize(screen_.lines.size() + blank);
    add(parts.caveats, {say(caveats(table), Ink::kWarning)});
    add(parts.notice, notice());
    add(parts.keys, key_line({}));
  }

  const TopScene& scene_;
  const TopView& view_;
  ScreenSize size_;
  const Typesetter& type_;
  TopScreen screen_;
};

}  // namespace

TopScreen compose_screen(const TopScene& scene, ScreenSize size, const Typesetter& type) {
  if (size.width == 0 || size.height == 0) return {};
  return ScreenComposer(scene, size, type).compose();
}

}  // namespace perftally
