#include "commands/check/print_result.h"

#include <fmt/core.h>

#include <map>

#include "base/strings.h"
#include "formats/escape.h"
#include "formats/json_writer.h"
#include "formats/key_fields.h"
#include "formats/table/grid.h"

namespace perftally {
namespace {

void write_owner(JsonWriter& json, std::optional<Tid> tid, const std::optional<CpuLocation>& die) {
  json.member_if("tid", tid);
  if (die) json.member("socket", die->socket).member("die", die->die);
}

bool is_total(const Comparison& line) {
  return !line.tid && !line.die;
}

void write_comparison(JsonWriter& json, const Comparison& line) {
  json.member("event", line.event);
  write_owner(json, line.tid, line.die);
  json.member_if(line.tid.has_value(), "comm", line.comm.view()).member("bpf", line.bpf);
  json.member_if("read", line.read).member_if("decoded", line.decoded);
  json.member_if("bpf_samples", line.bpf_samples).member_if("ring_samples", line.ring_samples);
}

void write_check_json(const CheckResult& result, const Sink& sink) {
  JsonWriter json(sink);
  json.object([&] {
    const bool is_live = !result.engine.empty();
    json.member("schema", 1).member("agree", result.disagreements() == 0);
    json.member_if(is_live, "engine", result.engine);
    json.object_lines("findings", result.findings, [&](const Finding& finding) {
      json.member("kind", finding.kind).member_if("event", finding.event);
      write_owner(json, finding.tid, finding.die);
      json.member("explained", finding.explained).member_if("amount", finding.amount);
      json.member("message", finding.message);
    });
    json.new_line().member("notes", result.notes);
    if (!is_live) return;
    for (const bool totals : {true, false})
      json.new_line().key(totals ? "totals" : "rows").array([&] {
        for (const Comparison& line : result.comparisons)
          if (is_total(line) == totals)
            json.new_line().object([&] { write_comparison(json, line); });
      });
  });
}

void write_check_csv(const CheckResult& result, const Sink& sink) {
  sink("kind,event,tid,socket,die,explained,amount,message\n");
  for (const Finding& finding : result.findings) {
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
  if (line.die) title = "  " + location_name(*line.die);
  return {.cells = {title, grouped(line.bpf), cell(line.read), cell(line.decoded),
                    cell(line.bpf_samples), cell(line.ring_samples)}};
}

void write_comparisons(const std::vector<Comparison>& lines, std::size_t max_rows,
                       const Sink& sink) {
  const bool sampled =
      std::ranges::any_of(lines, [](const Comparison& line) { return line.decoded.has_value(); });
  const auto emit_lines = [&](const EmitLine& emit) {
    GridLine header{.cells = {"EVENT", "BPF", "read()", "decoded", "BPF samples", "ring samples"}};
    if (!sampled) header.cells.resize(3);
    emit(header);
    std::size_t threads = 0;
    for (auto line = lines.begin(); line != lines.end(); ++line) {
      threads = line->tid ? threads + 1 : 0;
      if (threads <= max_rows) emit(comparison_line(*line));
      if (threads > max_rows && (line + 1 == lines.end() || is_total(line[1])))
        emit({.cells = {fmt::format("  ({} more)", grouped(threads - max_rows))}});
    }
  };
  Grid grid{.columns = std::vector(6, Align::kRight), .lines = emit_lines};
  grid.columns.front() = Align::kLeft;
  write_grid(grid, sink);
}

void write_findings(const CheckResult& result, bool explained, std::size_t max_rows,
                    const Sink& sink) {
  std::map<std::string_view, std::size_t> of_kind;
  for (const Finding& finding : result.findings) {
    if (finding.explained != explained) continue;
    if (of_kind.empty()) sink(explained ? "Known causes:\n" : "Disagreements:\n");
    if (++of_kind[finding.kind] > max_rows) continue;
    std::string subject = finding.kind;
    if (finding.event) subject += ", " + printable(*finding.event);
    if (finding.tid) subject += fmt::format(", tid {}", raw(*finding.tid));
    if (finding.die) subject += ", " + location_name(*finding.die);
    sink(fmt::format("  {}: {}\n", subject, printable(finding.message)));
  }
  for (const auto& [kind, count] : of_kind)
    if (count > max_rows)
      sink(fmt::format("  {}: {} more, which --all-rows shows\n", kind, grouped(count - max_rows)));
  if (!of_kind.empty()) sink("\n");
}

void write_check_table(const CheckResult& result, std::optional<std::size_t> top_rows,
                       const Sink& sink) {
  const std::size_t max_rows = top_rows.value_or(SIZE_MAX);
  if (!result.comparisons.empty()) {
    write_comparisons(result.comparisons, max_rows, sink);
    sink("\n");
  }
  for (const bool explained : {true, false})
    write_findings(result, explained, std::max(max_rows, kDefaultTopRows), sink);
  for (const std::string& note : result.notes) sink(fmt::format("Note: {}\n", printable(note)));
  const std::size_t count = result.disagreements();
  sink(fmt::format("{} in {}{}\n", count == 0 ? "No disagreement" : count_of(count, "disagreement"),
                   printable(result.subject),
                   result.engine.empty() ? "" : fmt::format(", {} engine", result.engine)));
}

}  // namespace

void write_check_result(const CheckResult& result, const OutputOptions& options, const Sink& sink) {
  if (options.format == Format::kJson) return write_check_json(result, sink);
  if (options.format == Format::kCsv) return write_check_csv(result, sink);
  write_check_table(result, options.top_rows, sink);
}

}  // namespace perftally
