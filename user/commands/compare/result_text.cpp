// Writes the result of `compare` as a table for a terminal, or as Markdown.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.h"
#include "commands/compare/result_formats.h"
#include "formats/escape.h"
#include "formats/table/grid.h"

namespace perftally {
namespace {

using Texts = std::vector<std::string>;
// Quotes or escapes text from the user for one output format.
using Quoting = std::string (*)(std::string_view);

// The number of columns of a command that has no reference.
constexpr std::size_t kColumnsWithoutChange = 6;

std::string unquoted(std::string_view text) {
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

// A measure has the same unit for all commands, chosen to suit its smallest mean.
ShownUnit shown_unit(const BenchmarkResult& result, const RunValues& measure) {
  std::optional<double> min_mean;
  for (const CommandResult& command : result.all)
    for (const MeasureResult& line : command.measures)
      if (line.summary && line.summary->mean > 0 &&
          equals_ignore_case(line.measure->name, measure.name))
        min_mean = std::min(line.summary->mean, min_mean.value_or(line.summary->mean));

  ShownUnit unit{measure.unit};
  const double mean = min_mean.value_or(0);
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
  constexpr int kMaxDecimals = 6;
  int decimals = 1;
  for (const double gap : {change.low, change.high, change.low - threshold.value_or(0),
                           change.high - threshold.value_or(0)})
    while (gap != 0 && std::abs(gap) < std::pow(10, -decimals) && decimals < kMaxDecimals)
      ++decimals;
  return decimals;
}

std::string signed_percent(double percent, int decimals) {
  if (std::isinf(percent)) return "+inf";
  const std::string digits = grouped(fmt::format("{:.{}f}%", std::abs(percent), decimals));
  return percent == 0 ? digits : (percent > 0 ? "+" : "-") + digits;
}

// Formats the change and its confidence interval.
std::array<std::string, 2> change_texts(const BenchmarkResult& result, const MeasureResult& line) {
  const RelativeChange& change = *line.change;
  if (std::isinf(change.percent)) return {"from 0", ""};
  const int decimals = decimals_for(change, line.gate ? result.fail_above : std::nullopt);
  return {signed_percent(change.percent, decimals),
          signed_percent(change.low, decimals) + " to " + signed_percent(change.high, decimals)};
}

bool has_changes(const BenchmarkResult& result) {
  return result.all.back().reference.has_value();
}

Texts result_header(const BenchmarkResult& result) {
  Texts cells{"measure", "mean", "stddev", "min", "max", "outliers"};
  if (has_changes(result))
    cells.insert(cells.end(), {"change", fmt::format("{:g}% interval", kConfidence * 100), ""});
  return cells;
}

Texts measure_cells(const BenchmarkResult& result, const MeasureResult& line, Quoting quote) {
  const RunValues& measure = *line.measure;
  const ShownUnit unit = shown_unit(result, measure);
  Texts cells{quote(measure.label() + (unit.name.empty() ? "" : " (" + unit.name + ")"))};
  if (const auto& summary = line.summary) {
    cells.insert(
        cells.end(),
        {unit.number(summary->mean), summary->stddev ? unit.number(*summary->stddev) : "",
         unit.number(summary->min), unit.number(summary->max), std::to_string(summary->outliers)});
    if (line.change) {
      const auto [percent, interval] = change_texts(result, line);
      cells.insert(cells.end(), {percent, interval, std::string(direction_of(*line.change))});
    } else {
      cells.insert(cells.end(), {"", "", line.incomparable_reason});
    }
  } else {
    cells.push_back(quote(fmt::format("<{}>", status_name(measure.status()))));
  }
  cells.resize(result_header(result).size());
  return cells;
}

std::string heading_of(const BenchmarkResult& result, std::size_t index, Quoting quote) {
  const CommandResult& command = result.all[index];
  const BenchmarkCommand& measured = *command.measured;
  Texts details{count_of(measured.runs(), "run")};
  if (measured.failures > 0) details.push_back(fmt::format("{} of them failed", measured.failures));
  if (command.in_baseline) details.push_back("saved in " + quote(result.baseline->path));
  if (!measured.shell.empty()) details.push_back("with its shell " + quote(measured.shell));
  if (command.reference)
    details.push_back(fmt::format("against command {}", *command.reference + 1));
  return fmt::format("Command {}: {} ({})", index + 1, quote(measured.command),
                     join(details, ", "));
}

std::string describe_threshold_result(const BenchmarkResult& result, const CommandResult& command,
                                      const MeasureResult& line, Quoting quote) {
  const std::string subject =
      fmt::format("{} of {}", quote(line.measure->label()), quote(command.measured->command));
  if (!line.change)
    return fmt::format("{} cannot be evaluated: {}", subject, line.incomparable_reason);
  const auto [percent, interval] = change_texts(result, line);
  const std::string change =
      interval.empty() ? "rose from 0" : fmt::format("changed by {} ({})", percent, interval);
  return fmt::format("{} {}, which {} above {:g}%", subject, change,
                     line.gate == ThresholdResult::kFailed ? "is" : "may be", *result.fail_above);
}

void add_gate_notes(const BenchmarkResult& result, Quoting quote, Texts& notes) {
  constexpr std::array kOutcomes{"passed", "cannot be evaluated", "failed"};
  notes.push_back(fmt::format("The gate of {:g}% {}.", *result.fail_above,
                              kOutcomes.at(static_cast<std::size_t>(*result.gate))));
  for (const CommandResult& command : result.all)
    for (const MeasureResult& line : command.measures)
      if (line.gate && line.gate != ThresholdResult::kPassed)
        notes.push_back(describe_threshold_result(result, command, line, quote) + ".");
  if (result.gate_confidence > kConfidence)
    notes.push_back(fmt::format(
        "Gated intervals are widened, so that the gate as a whole has {:g}% confidence.",
        kConfidence * 100));
}

void add_quality_notes(const BenchmarkResult& result, std::size_t index, Quoting quote,
                       Texts& notes) {
  const CommandResult& command = result.all[index];
  for (const MeasureResult& line : command.measures) {
    const RunValues& measure = *line.measure;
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
  if (command.reference &&
      command.measured->shell != result.all[*command.reference].measured->shell)
    notes.push_back(
        fmt::format("Commands {} and {} also differ by a shell; {} gives all the same one.",
                    *command.reference + 1, index + 1, quote("--shell sh")));
}

Texts result_notes(const BenchmarkResult& result, Quoting quote) {
  Texts notes;
  if (result.benchmark->interrupted) notes.emplace_back("A signal ended the runs early.");
  for (std::size_t index = 0; index < result.all.size(); ++index)
    add_quality_notes(result, index, quote, notes);
  if (const Baseline* old = result.baseline;
      old != nullptr && old->benchmark.machine != result.benchmark->machine)
    notes.push_back(fmt::format("The baseline is from {}, and these runs are from {}.",
                                quote(old->benchmark.machine), quote(result.benchmark->machine)));
  if (result.gate) add_gate_notes(result, quote, notes);
  return notes;
}

}  // namespace

std::string_view direction_of(const RelativeChange& change) {
  if (change.is_noise()) return "within noise";
  return change.low > 0 ? "higher" : "lower";
}

std::vector<std::string> describe_threshold_results(const BenchmarkResult& result,
                                                    ThresholdResult gate) {
  Texts sentences;
  for (const CommandResult& command : result.all)
    for (const MeasureResult& line : command.measures)
      if (line.gate == gate)
        sentences.push_back(describe_threshold_result(result, command, line, in_quotes));
  return sentences;
}

void write_benchmark_table(const BenchmarkResult& result, const Sink& sink) {
  Texts header = result_header(result);
  for (std::string& title : header) title = upper(title);
  // All commands share one grid, so that their columns line up. Each line has its own prefix.
  std::vector<GridLine> lines;
  Texts prefixes;
  for (std::size_t index = 0; index < result.all.size(); ++index) {
    const CommandResult& command = result.all[index];
    const std::size_t columns = command.reference ? header.size() : kColumnsWithoutChange;
    lines.push_back({.cells = {header.begin(), header.begin() + static_cast<long>(columns)}});
    prefixes.push_back((index > 0 ? "\n" : "") + heading_of(result, index, unquoted) + "\n  ");
    for (const MeasureResult& line : command.measures)
      lines.push_back({.cells = measure_cells(result, line, unquoted)});
    prefixes.resize(lines.size(), "  ");
  }

  Grid grid{.columns = std::vector(header.size(), Align::kRight),
            .lines = [&](const EmitLine& emit) {
              for (const GridLine& line : lines) emit(line);
            }};
  grid.columns.front() = Align::kLeft;
  if (has_changes(result)) grid.columns.back() = Align::kLeft;
  auto prefix = prefixes.begin();
  write_grid(grid, [&](std::string_view line) { sink(*prefix++ + std::string(line)); });
  if (const Texts notes = result_notes(result, in_quotes); !notes.empty())
    sink("\n" + join(notes, "\n") + "\n");
}

void write_benchmark_markdown(const BenchmarkResult& result, const Sink& sink) {
  for (std::size_t index = 0; index < result.all.size(); ++index) {
    const CommandResult& command = result.all[index];
    const auto write_row = [&](Texts cells) {
      if (!command.reference) cells.resize(kColumnsWithoutChange);
      sink("| " + join(cells, " | ") + " |\n");
    };
    sink((index > 0 ? "\n" : "") + heading_of(result, index, code_span) + "\n\n");
    write_row(result_header(result));
    write_row({"---", "--:", "--:", "--:", "--:", "--:", "--:", "--:", "---"});
    for (const MeasureResult& line : command.measures) {
      Texts cells = measure_cells(result, line, code_cell);
      if (line.change && !line.change->is_noise()) cells.back() = "**" + cells.back() + "**";
      write_row(std::move(cells));
    }
  }
  if (const Texts notes = result_notes(result, code_span); !notes.empty())
    sink("\n- " + join(notes, "\n- ") + "\n");
}

}  // namespace perftally
