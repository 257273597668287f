// Writes the result of `compare` as a table for a terminal, or as Markdown.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.h"
#include "commands/compare/print_contest.h"
#include "formats/table/grid.h"
#include "formats/text.h"

namespace perftally {
namespace {

using Texts = std::vector<std::string>;
// Quotes or escapes text from the user for one output format.
using Quoting = std::string (*)(std::string_view);

// The number of columns of a command that has no reference.
constexpr std::size_t kOwnColumns = 6;

std::string bare(std::string_view text) {
  return printable(text);
}

std::string in_quotes(std::string_view text) {
  return "'" + printable(text) + "'";
}

// Nothing in a code span is markup, a link or a mention.
std::string code_span(std::string_view text) {
  const std::string safe = printable(text);
  std::string fence = "`";
  while (safe.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 || safe.empty() ? " " : "", safe);
}

// Markdown splits a table row at each "|" before it looks for code spans.
std::string code_cell(std::string_view text) {
  std::string cell;
  for (const char c : code_span(text)) cell += c == '|' ? "\\|" : std::string(1, c);
  return cell;
}

// The unit in which the numbers of one line are shown.
struct ShownUnit {
  std::string name;
  double size = 1;
  int decimals = 0;

  std::string number(double value) const {
    return grouped(fmt::format("{:.{}f}", value / size, decimals));
  }
};

// A quantity has the same unit for all commands, chosen to suit its smallest mean.
ShownUnit shown_unit(const Standings& standings, const Measure& measure) {
  std::optional<double> least;
  for (const Standing& standing : standings.all)
    for (const MeasureStanding& line : standing.measures)
      if (line.summary && line.summary->mean > 0 && same_letters(line.measure->name, measure.name))
        least = std::min(line.summary->mean, least.value_or(line.summary->mean));

  ShownUnit unit{measure.unit};
  const double mean = least.value_or(0);
  if (measure.unit == "ns") unit = mean < 1e9 ? ShownUnit{"ms", 1e6} : ShownUnit{"s", 1e9};
  if (measure.unit == "bytes")
    unit = mean < 0x1p30 ? ShownUnit{"MiB", 0x1p20} : ShownUnit{"GiB", 0x1p30};
  for (double bound = 1000; mean / unit.size < bound && unit.decimals < 3; bound /= 10)
    ++unit.decimals;
  if (measure.unit.empty()) unit.decimals = std::min(unit.decimals, 1);
  return unit;
}

// Enough decimals to distinguish the ends of the interval from 0 and from the threshold.
int decimals_for(const RelativeChange& change, std::optional<double> threshold) {
  constexpr int kMostDecimals = 6;
  int decimals = 1;
  for (const double gap : {change.low, change.high, change.low - threshold.value_or(0),
                           change.high - threshold.value_or(0)})
    while (gap != 0 && std::abs(gap) < std::pow(10, -decimals) && decimals < kMostDecimals)
      ++decimals;
  return decimals;
}

std::string signed_percent(double percent, int decimals) {
  if (std::isinf(percent)) return "+inf";
  const std::string digits = grouped(fmt::format("{:.{}f}%", std::abs(percent), decimals));
  return percent == 0 ? digits : (percent > 0 ? "+" : "-") + digits;
}

// Formats the change and its confidence interval.
std::array<std::string, 2> change_texts(const Standings& standings, const MeasureStanding& line) {
  const RelativeChange& change = *line.change;
  if (std::isinf(change.percent)) return {"from 0", ""};
  const int decimals = decimals_for(change, line.ruling ? standings.fail_above : std::nullopt);
  return {signed_percent(change.percent, decimals),
          signed_percent(change.low, decimals) + " to " + signed_percent(change.high, decimals)};
}

bool has_changes(const Standings& standings) {
  return standings.all.back().reference.has_value();
}

Texts contest_header(const Standings& standings) {
  Texts cells{"measure", "mean", "stddev", "min", "max", "outliers"};
  if (has_changes(standings))
    cells.insert(cells.end(), {"change", fmt::format("{:g}% interval", kConfidence * 100), ""});
  return cells;
}

Texts measure_cells(const Standings& standings, const MeasureStanding& line, Quoting quote) {
  const Measure& measure = *line.measure;
  const ShownUnit unit = shown_unit(standings, measure);
  Texts cells{quote(measure.label() + (unit.name.empty() ? "" : " (" + unit.name + ")"))};
  if (const auto& summary = line.summary) {
    cells.insert(
        cells.end(),
        {unit.number(summary->mean), summary->deviation ? unit.number(*summary->deviation) : "",
         unit.number(summary->min), unit.number(summary->max), std::to_string(summary->outliers)});
    const auto [percent, interval] =
        line.change ? change_texts(standings, line) : std::array<std::string, 2>{};
    cells.insert(
        cells.end(),
        {percent, interval, line.change ? std::string(direction_of(*line.change)) : line.obstacle});
  } else {
    cells.push_back(quote(fmt::format("<{}>", status_name(measure.status()))));
  }
  cells.resize(contest_header(standings).size());
  return cells;
}

std::string heading_of(const Standings& standings, std::size_t index, Quoting quote) {
  const Standing& standing = standings.all[index];
  const Contender& contender = *standing.contender;
  Texts facts{count_of(contender.runs(), "run")};
  if (contender.failures > 0) facts.push_back(fmt::format("{} of them failed", contender.failures));
  if (standing.in_baseline) facts.push_back("saved in " + quote(standings.baseline->path));
  if (!contender.shell.empty()) facts.push_back("with its shell " + quote(contender.shell));
  if (standing.reference)
    facts.push_back(fmt::format("against command {}", *standing.reference + 1));
  return fmt::format("Command {}: {} ({})", index + 1, quote(contender.command), join(facts, ", "));
}

std::string ruling_sentence(const Standings& standings, const Standing& standing,
                            const MeasureStanding& line, Quoting quote) {
  const std::string subject =
      fmt::format("{} of {}", quote(line.measure->label()), quote(standing.contender->command));
  if (!line.change) return fmt::format("{} cannot be evaluated: {}", subject, line.obstacle);
  const auto [percent, interval] = change_texts(standings, line);
  const std::string change =
      interval.empty() ? "rose from 0" : fmt::format("changed by {} ({})", percent, interval);
  return fmt::format("{} {}, which {} above {:g}%", subject, change,
                     line.ruling == Ruling::kFailed ? "is" : "may be", *standings.fail_above);
}

void add_gate_notes(const Standings& standings, Quoting quote, Texts& notes) {
  constexpr std::array kOutcomes{"passed", "cannot be evaluated", "failed"};
  notes.push_back(fmt::format("The gate of {:g}% {}.", *standings.fail_above,
                              kOutcomes.at(static_cast<std::size_t>(*standings.ruling))));
  for (const Standing& standing : standings.all)
    for (const MeasureStanding& line : standing.measures)
      if (line.ruling && line.ruling != Ruling::kPassed)
        notes.push_back(ruling_sentence(standings, standing, line, quote) + ".");
  if (standings.gate_confidence > kConfidence)
    notes.push_back(fmt::format(
        "Gated intervals are widened, so that the gate as a whole has {:g}% confidence.",
        kConfidence * 100));
}

void add_doubts(const Standings& standings, std::size_t index, Quoting quote, Texts& notes) {
  const Standing& standing = standings.all[index];
  for (const MeasureStanding& line : standing.measures) {
    const Measure& measure = *line.measure;
    const std::string subject = fmt::format("{} of command {}", quote(measure.label()), index + 1);
    if (measure.incomplete)
      notes.push_back(fmt::format("{} is left out, since its count is incomplete: {}.", subject,
                                  cause_text(*measure.incomplete)));
    if (line.summary && line.summary->size < measure.values.size())
      notes.push_back(fmt::format("{} was counted in only {} of {} runs.", subject,
                                  line.summary->size, measure.values.size()));
    if (line.summary && measure.running_share < 1)
      notes.push_back(
          fmt::format("{} is an estimate: it had a counter for as little as {}% of a run.", subject,
                      std::floor(measure.running_share * 1000) / 10));
  }
  if (standing.reference &&
      standing.contender->shell != standings.all[*standing.reference].contender->shell)
    notes.push_back(
        fmt::format("Commands {} and {} also differ by a shell; {} gives all the same one.",
                    *standing.reference + 1, index + 1, quote("--shell sh")));
}

Texts contest_notes(const Standings& standings, Quoting quote) {
  Texts notes;
  if (standings.contest->interrupted) notes.emplace_back("A signal ended the runs early.");
  for (std::size_t index = 0; index < standings.all.size(); ++index)
    add_doubts(standings, index, quote, notes);
  if (const Baseline* old = standings.baseline;
      old != nullptr && old->contest.machine != standings.contest->machine)
    notes.push_back(fmt::format("The baseline is from {}, and these runs are from {}.",
                                quote(old->contest.machine), quote(standings.contest->machine)));
  if (standings.ruling) add_gate_notes(standings, quote, notes);
  return notes;
}

}  // namespace

std::string_view direction_of(const RelativeChange& change) {
  if (change.is_noise()) return "within noise";
  return change.low > 0 ? "higher" : "lower";
}

std::vector<std::string> explain_rulings(const Standings& standings, Ruling ruling) {
  Texts sentences;
  for (const Standing& standing : standings.all)
    for (const MeasureStanding& line : standing.measures)
      if (line.ruling == ruling)
        sentences.push_back(ruling_sentence(standings, standing, line, in_quotes));
  return sentences;
}

void write_contest_table(const Standings& standings, const Sink& sink) {
  Texts header = contest_header(standings);
  for (std::string& title : header)
    std::transform(title.begin(), title.end(), title.begin(), ::toupper);
  // All commands share one grid, so that their columns line up. Each line has its own prefix.
  std::vector<GridLine> lines;
  Texts leads;
  for (std::size_t index = 0; index < standings.all.size(); ++index) {
    const Standing& standing = standings.all[index];
    const std::size_t columns = standing.reference ? header.size() : kOwnColumns;
    lines.push_back({.cells = {header.begin(), header.begin() + static_cast<long>(columns)}});
    leads.push_back((index > 0 ? "\n" : "") + heading_of(standings, index, bare) + "\n  ");
    for (const MeasureStanding& line : standing.measures)
      lines.push_back({.cells = measure_cells(standings, line, bare)});
    leads.resize(lines.size(), "  ");
  }

  Grid grid{.columns = std::vector(header.size(), Align::kRight), .lines = [&](const Emit& emit) {
              for (const GridLine& line : lines) emit(line);
            }};
  grid.columns.front() = Align::kLeft;
  if (has_changes(standings)) grid.columns.back() = Align::kLeft;
  auto lead = leads.begin();
  write_grid(grid, [&](std::string_view line) { sink(*lead++ + std::string(line)); });
  if (const Texts notes = contest_notes(standings, in_quotes); !notes.empty())
    sink("\n" + join(notes, "\n") + "\n");
}

void write_contest_markdown(const Standings& standings, const Sink& sink) {
  for (std::size_t index = 0; index < standings.all.size(); ++index) {
    const Standing& standing = standings.all[index];
    const auto write_row = [&](Texts cells) {
      if (!standing.reference) cells.resize(kOwnColumns);
      sink("| " + join(cells, " | ") + " |\n");
    };
    sink((index > 0 ? "\n" : "") + heading_of(standings, index, code_span) + "\n\n");
    write_row(contest_header(standings));
    write_row({"---", "--:", "--:", "--:", "--:", "--:", "--:", "--:", "---"});
    for (const MeasureStanding& line : standing.measures) {
      Texts cells = measure_cells(standings, line, code_cell);
      if (line.change && !line.change->is_noise()) cells.back() = "**" + cells.back() + "**";
      write_row(std::move(cells));
    }
  }
  if (const Texts notes = contest_notes(standings, code_span); !notes.empty())
    sink("\n- " + join(notes, "\n- ") + "\n");
}

}  // namespace perftally
