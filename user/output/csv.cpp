// --format csv: a line for each row and event. An event's values add up to its total.
#include <fmt/core.h>

#include "output/text.h"
#include "output/writer.h"

namespace perftally {
namespace {

// Each field with the comma after it.
std::string key_fields(const Keys& keys, std::string_view pid, std::string_view tid,
                       std::string_view comm, std::string_view cpu) {
  std::string text;
  if (keys.show_pid()) text += fmt::format("{},", pid);
  if (keys.thread) text += fmt::format("{},", tid);
  if (keys.need_task()) text += fmt::format("{},", comm);
  if (keys.cpu) text += fmt::format("{},", cpu);
  return text;
}

}  // namespace

void write_csv(const Report& report, bool with_header, const Sink& sink) {
  const auto& end_ns = report.interval_end_ns;
  if (with_header)
    sink(fmt::format("{}event,{}value,scaled,unit,samples,status\n", end_ns ? "time_ns," : "",
                     key_fields(report.keys, "pid", "tid", "comm", "cpu")));

  const std::string time = end_ns ? fmt::format("{},", *end_ns) : "";
  const auto write_line = [&](const EventResult& event, std::string_view keys, const Tally* cell,
                              std::string_view status) {
    const std::string unit = csv_field(event.info.unit);
    const std::string numbers =
        cell == nullptr
            ? fmt::format(",,{},", unit)
            : fmt::format("{},{},{},{}", cell->count, event.scaled(*cell), unit, cell->samples);
    sink(fmt::format("{}{},{}{},{}\n", time, csv_field(event.info.name), keys, numbers, status));
  };

  for (const std::uint32_t row : report.ranking()) {
    const RowLabel& label = report.rows.label(row);
    const std::string keys =
        key_fields(report.keys, std::to_string(raw(label.pid)), std::to_string(raw(label.tid)),
                   csv_field(label.comm.view()), std::to_string(raw(label.cpu)));
    for (const EventResult& event : report.events)
      if (const Tally* cell = report.cell(row, event)) write_line(event, keys, cell, "counted");
  }

  const std::string no_keys = key_fields(report.keys, "", "", "", "");
  for (const EventResult& event : report.events) {
    const Tally rest{.count = event.unattributed};
    if (event.status != Status::kCounted)
      write_line(event, no_keys, nullptr, status_name(event.status));
    else if (rest.count > 0)
      write_line(event, no_keys, &rest, "unattributed");
  }
}

}  // namespace perftally
