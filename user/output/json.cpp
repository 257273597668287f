// Schema 1 of --format json. Written piece by piece, since a run can have millions of rows.
#include <fmt/core.h>

#include <utility>

#include "output/text.h"
#include "output/writer.h"

namespace perftally {
namespace {

// With a fraction or an exponent, so that every reader takes it as a real number.
std::string real(double value) {
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::string event_object(const EventResult& event) {
  std::string text =
      fmt::format(R"({{"name": {}, "status": "{}", "unit": {})", json_string(event.info.name),
                  status_name(event.status), json_string(event.info.unit));
  if (event.info.user_only) text += R"(, "user_only": true)";
  if (!event.info.column) return text + "}";

  // An event whose target never ran has counted exactly nothing. One that waited for the PMU has
  // not.
  const Tally& total = event.total;
  if (total.ran() || total.enabled_ns == 0)
    text += fmt::format(R"(, "total": {}, "unattributed": {})", total.count, event.unattributed);
  if (total.ran()) text += fmt::format(R"(, "scaled": {})", real(event.scaled(total)));
  return text + fmt::format(R"(, "samples": {}, "enabled_ns": {}, "running_ns": {}}})",
                            total.samples, total.enabled_ns, total.running_ns);
}

std::string key_members(const Keys& keys, const RowLabel& label) {
  std::string text;
  if (keys.show_pid()) text += fmt::format(R"(, "pid": {})", raw(label.pid));
  if (keys.thread) text += fmt::format(R"(, "tid": {})", raw(label.tid));
  if (keys.need_task()) text += fmt::format(R"(, "comm": {})", json_string(label.comm.view()));
  if (keys.cpu) text += fmt::format(R"(, "cpu": {})", raw(label.cpu));
  return text;
}

void write_rows(const Report& report, std::string_view line_break, const Sink& sink) {
  std::vector<std::string> names;
  names.reserve(report.events.size());
  for (const EventResult& event : report.events) names.push_back(json_string(event.info.name));

  std::string_view comma;
  for (const std::uint32_t row : report.ranking()) {
    const std::string keys = key_members(report.keys, report.rows.label(row));
    for (std::size_t index = 0; index < report.events.size(); ++index) {
      const EventResult& event = report.events[index];
      const Tally* cell = report.cell(row, event);
      if (cell == nullptr) continue;
      sink(fmt::format(R"({}{}{{"event": {}{}, "value": {}, "scaled": {}, "samples": {}}})",
                       std::exchange(comma, ","), line_break, names[index], keys, cell->count,
                       real(event.scaled(*cell)), cell->samples));
    }
  }
}

}  // namespace

void write_json(const Report& report, const Sink& sink) {
  // An interval is one line.
  const std::string_view outer = report.interval_end_ns ? " " : "\n ";
  const std::string_view inner = report.interval_end_ns ? "" : "\n  ";

  sink(fmt::format(R"({{"schema": 1, "engine": "{}", "duration_ns": {},)", report.engine,
                   report.duration_ns));
  if (report.interval_end_ns) sink(fmt::format(R"( "time_ns": {},)", *report.interval_end_ns));

  sink(fmt::format(R"({}"events": [)", outer));
  std::string_view comma;
  for (const EventResult& event : report.events)
    sink(fmt::format("{}{}{}", std::exchange(comma, ","), inner, event_object(event)));

  sink(fmt::format(R"(],{}"rows": [)", outer));
  write_rows(report, inner, sink);

  const Losses& lost = report.losses;
  sink(fmt::format(
      R"(],{}"losses": {{"threads": {}, "stacks": {}, "records": {}, "reads": {}, "throttles": {}}}}})",
      outer, lost.threads, lost.stacks, lost.records, lost.reads, lost.throttles));
  sink("\n");
}

}  // namespace perftally
