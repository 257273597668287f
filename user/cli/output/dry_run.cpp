#include "cli/output/dry_run.h"

#include <fmt/core.h>

#include <utility>

#include "base/strings.h"
#include "events/planned_opens.h"
#include "events/requested_events.h"
#include "formats/escape.h"
#include "formats/table/grid.h"
#include "session/engine_choice.h"

namespace perftally {
namespace {

std::string_view scope_of(const PlannedOpen& planned) {
  return planned.per_task ? "tasks" : "cpus";
}

std::string json_object(const PlannedOpen& planned) {
  std::string text = fmt::format(
      R"({{"event": {}, "pmu": {}, "type": {}, "config": {}, "config1": {}, "config2": {}, )"
      R"("cpus": {}, "scope": "{}", "unit": {}, "scale": {})",
      json_string(planned.event), json_string(planned.pmu), planned.type, planned.config[0],
      planned.config[1], planned.config[2], json_array(planned.cpus), scope_of(planned),
      json_string(planned.unit), json_real(planned.scale));
  if (planned.per_package) text += R"(, "per_pkg": true)";
  if (planned.snapshot) text += R"(, "snapshot": true)";
  if (planned.period) text += fmt::format(R"(, "period": {})", *planned.period);
  if (planned.frequency) text += fmt::format(R"(, "frequency": {})", *planned.frequency);
  if (planned.precise > 0) text += fmt::format(R"(, "precise": {})", planned.precise);
  return text + "}";
}

std::string notes_of(const PlannedOpen& planned) {
  std::vector<std::string> notes;
  for (std::size_t word = 1; word < planned.config.size(); ++word)
    if (planned.config[word] != 0)
      notes.push_back(fmt::format("config{} {:#x}", word, planned.config[word]));
  if (planned.scale != 1) notes.push_back(fmt::format("scale {}", planned.scale));
  if (!planned.unit.empty()) notes.push_back("in " + printable(planned.unit));
  if (planned.per_package) notes.emplace_back("once per die");
  if (planned.snapshot) notes.emplace_back("a level");
  if (planned.period) notes.push_back(fmt::format("period {}", *planned.period));
  if (planned.frequency) notes.push_back(fmt::format("{} Hz", *planned.frequency));
  if (planned.precise > 0) notes.push_back(fmt::format("precise up to {}", planned.precise));
  return join(notes, ", ");
}

void write_as_table(std::string_view engine, std::span<const PlannedOpen> opens, const Sink& sink) {
  const auto lines = [&](const EmitLine& emit) {
    emit({.cells = {"EVENT", "PMU", "TYPE", "CONFIG", "SCOPE", "CPUS", ""}});
    for (const PlannedOpen& planned : opens)
      emit(
          {.cells = {printable(planned.event), printable(planned.pmu), std::to_string(planned.type),
                     fmt::format("{:#x}", planned.config[0]), std::string(scope_of(planned)),
                     format_cpu_list(planned.cpus), notes_of(planned)}});
  };
  std::vector<Align> columns(7, Align::kLeft);
  columns[2] = columns[3] = Align::kRight;
  write_grid({.columns = columns, .lines = lines}, sink);
  sink(fmt::format("Nothing was opened. A run would try the {} engine first.\n", engine));
}

void write_dry_run(std::string_view engine, std::span<const PlannedOpen> opens, Format format,
                   const Sink& sink) {
  if (format == Format::kTable) return write_as_table(engine, opens, sink);
  if (format == Format::kCsv) {
    sink("event,pmu,type,config,config1,config2,cpus,scope\n");
    for (const PlannedOpen& planned : opens)
      sink(fmt::format("{},{},{},{},{},{},{},{}\n", csv_field(planned.event),
                       csv_field(planned.pmu), planned.type, planned.config[0], planned.config[1],
                       planned.config[2], csv_field(format_cpu_list(planned.cpus)),
                       scope_of(planned)));
    return;
  }
  sink(fmt::format(R"({{"schema": 1, "engine": "{}", "opens": [)", engine));
  std::string_view comma;
  for (const PlannedOpen& planned : opens)
    sink(fmt::format("{}\n  {}", std::exchange(comma, ","), json_object(planned)));
  sink("]}\n");
}

}  // namespace

void print_dry_run(const MeasureOptions& options) {
  // --dry-run must not overwrite a saved profile.
  std::vector<OutputSpec> outputs = options.view.outputs;
  std::erase_if(
      outputs, [](const OutputSpec& one) { return holds_stacks(static_cast<Format>(one.format)); });
  if (outputs.empty()) outputs.emplace_back();
  Destinations destinations(outputs, options.default_fd);
  const Plan plan = make_plan(options.request, requested_events(options.request));
  destinations.write_and_close([&](std::size_t index, const Sink& sink) {
    write_dry_run(preferred_engine(options.request.engine, plan), list_planned_opens(plan),
                  static_cast<Format>(outputs[index].format), sink);
  });
}

}  // namespace perftally
