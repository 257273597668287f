#include "commands/check/print_verdict.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/strings.h"
#include "formats/key_fields.h"
#include "formats/table/grid.h"
#include "formats/text.h"

namespace perftally {
namespace {

std::string member_if(std::string_view name, std::optional<std::uint64_t> number) {
  return number ? fmt::format(R"(, "{}": {})", name, *number) : "";
}

std::string owner_members(std::optional<Tid> tid, const std::optional<Place>& die) {
  if (die) return fmt::format(R"(, "socket": {}, "die": {})", raw(die->socket), raw(die->die));
  return tid ? fmt::format(R"(, "tid": {})", raw(*tid)) : "";
}

bool is_total(const Comparison& line) {
  return !line.tid && !line.die;
}

void write_comparisons_json(const Verdict& verdict, bool totals, const Sink& sink) {
  sink(fmt::format(",\n \"{}\": [", totals ? "totals" : "rows"));
  std::string_view comma;
  for (const Comparison& line : verdict.comparisons) {
    if (is_total(line) != totals) continue;
    sink(fmt::format("{}\n  {{\"event\": {}{}{}{}{}{}{}{}}}", std::exchange(comma, ","),
                     json_string(line.event), owner_members(line.tid, line.die),
                     line.tid ? R"(, "comm": )" + json_string(line.comm.view()) : "",
                     member_if("bpf", line.bpf), member_if("read", line.read),
                     member_if("decoded", line.decoded), member_if("bpf_samples", line.bpf_samples),
                     member_if("ring_samples", line.ring_samples)));
  }
  sink("]");
}

void write_verdict_json(const Verdict& verdict, const Sink& sink) {
  sink(fmt::format(R"({{"schema": 1, "agree": {})", verdict.disagreements() == 0));
  if (!verdict.engine.empty()) sink(fmt::format(R"(, "engine": "{}")", verdict.engine));
  sink(",\n \"findings\": [");
  std::string_view comma;
  for (const Finding& finding : verdict.findings)
    sink(fmt::format("{}\n  {{\"kind\": \"{}\"{}{}, \"explained\": {}{}, \"message\": {}}}",
                     std::exchange(comma, ","), finding.kind,
                     finding.event ? R"(, "event": )" + json_string(*finding.event) : "",
                     owner_members(finding.tid, finding.die), finding.explained,
                     member_if("amount", finding.amount), json_string(finding.message)));
  sink("],\n \"notes\": [");
  comma = {};
  for (const std::string& note : verdict.notes)
    sink(fmt::format("{}{}", std::exchange(comma, ", "), json_string(note)));
  sink("]");
  for (const bool totals : {true, false})
    if (!verdict.engine.empty()) write_comparisons_json(verdict, totals, sink);
  sink("}\n");
}

void write_verdict_csv(const Verdict& verdict, const Sink& sink) {
  sink("kind,event,tid,socket,die,explained,amount,message\n");
  for (const Finding& finding : verdict.findings) {
    const auto& die = finding.die;
    sink(fmt::format("{},{},{},{},{},{},{}\n", finding.kind, csv_field(finding.event.value_or("")),
                     finding.tid ? std::to_string(raw(*finding.tid)) : "",
                     die ? fmt::format("{},{}", raw(die->socket), raw(die->die)) : ",",
                     finding.explained, finding.amount ? std::to_string(*finding.amount) : "",
                     csv_field(finding.message)));
  }
}

GridLine comparison_line(const Comparison& line) {
  const auto cell = [](std::optional<std::uint64_t> number) {
    return number ? grouped(*number) : "";
  };
  std::string title = printable(line.event);
  if (line.tid) title = fmt::format("  {} {}", raw(*line.tid), printable(line.comm.view()));
  if (line.die) title = "  " + place_name(*line.die);
  return {.cells = {title, grouped(line.bpf), cell(line.read), cell(line.decoded),
                    cell(line.bpf_samples), cell(line.ring_samples)}};
}

void write_comparisons(const std::vector<Comparison>& lines, std::size_t most, const Sink& sink) {
  const bool sampled =
      std::any_of(lines.begin(), lines.end(), [](const Comparison& line) { return line.decoded; });
  const auto emit_lines = [&](const Emit& emit) {
    GridLine header{.cells = {"EVENT", "BPF", "read()", "decoded", "BPF samples", "ring samples"}};
    if (!sampled) header.cells.resize(3);
    emit(header);
    std::size_t threads = 0;
    for (auto line = lines.begin(); line != lines.end(); ++line) {
      threads = line->tid ? threads + 1 : 0;
      if (threads <= most) emit(comparison_line(*line));
      if (threads > most && (line + 1 == lines.end() || is_total(line[1])))
        emit({.cells = {fmt::format("  ({} more)", grouped(threads - most))}});
    }
  };
  Grid grid{.columns = std::vector(6, Align::kRight), .lines = emit_lines};
  grid.columns.front() = Align::kLeft;
  write_grid(grid, sink);
}

void write_findings(const Verdict& verdict, bool explained, std::size_t most, const Sink& sink) {
  std::map<std::string_view, std::size_t> of_kind;
  for (const Finding& finding : verdict.findings) {
    if (finding.explained != explained) continue;
    if (of_kind.empty()) sink(explained ? "Known causes:\n" : "Disagreements:\n");
    if (++of_kind[finding.kind] > most) continue;
    std::string subject = finding.kind;
    if (finding.event) subject += ", " + printable(*finding.event);
    if (finding.tid) subject += fmt::format(", tid {}", raw(*finding.tid));
    if (finding.die) subject += ", " + place_name(*finding.die);
    sink(fmt::format("  {}: {}\n", subject, printable(finding.message)));
  }
  for (const auto& [kind, count] : of_kind)
    if (count > most)
      sink(fmt::format("  {}: {} more, which --all-rows shows\n", kind, grouped(count - most)));
  if (!of_kind.empty()) sink("\n");
}

void write_verdict_table(const Verdict& verdict, std::optional<std::size_t> top_rows,
                         const Sink& sink) {
  const std::size_t most = top_rows.value_or(SIZE_MAX);
  if (!verdict.comparisons.empty()) {
    write_comparisons(verdict.comparisons, most, sink);
    sink("\n");
  }
  for (const bool explained : {true, false})
    write_findings(verdict, explained, std::max(most, kDefaultTopRows), sink);
  for (const std::string& note : verdict.notes) sink(fmt::format("Note: {}\n", printable(note)));
  const std::size_t count = verdict.disagreements();
  sink(fmt::format("{} in {}{}\n", count == 0 ? "No disagreement" : count_of(count, "disagreement"),
                   printable(verdict.subject),
                   verdict.engine.empty() ? "" : fmt::format(", {} engine", verdict.engine)));
}

}  // namespace

void write_verdict(const Verdict& verdict, const OutputOptions& options, const Sink& sink) {
  if (options.format == Format::kJson) return write_verdict_json(verdict, sink);
  if (options.format == Format::kCsv) return write_verdict_csv(verdict, sink);
  write_verdict_table(verdict, options.top_rows, sink);
}

}  // namespace perftally
