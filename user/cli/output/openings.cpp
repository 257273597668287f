#include "cli/output/openings.h"

#include <fmt/core.h>

#include <utility>

#include "base/strings.h"
#include "formats/table/grid.h"
#include "formats/text.h"

namespace perftally {
namespace {

std::string_view scope_of(const Opening& opening) {
  return opening.of_tasks ? "tasks" : "cpus";
}

std::string json_object(const Opening& opening) {
  std::string text = fmt::format(
      R"({{"event": {}, "pmu": {}, "type": {}, "config": {}, "config1": {}, "config2": {}, )"
      R"("cpus": {}, "scope": "{}", "unit": {}, "scale": {})",
      json_string(opening.event), json_string(opening.pmu), opening.type, opening.config[0],
      opening.config[1], opening.config[2], json_array(opening.cpus), scope_of(opening),
      json_string(opening.unit), json_real(opening.scale));
  if (opening.per_package) text += R"(, "per_pkg": true)";
  if (opening.snapshot) text += R"(, "snapshot": true)";
  if (opening.period) text += fmt::format(R"(, "period": {})", *opening.period);
  if (opening.frequency) text += fmt::format(R"(, "frequency": {})", *opening.frequency);
  if (opening.precise > 0) text += fmt::format(R"(, "precise": {})", opening.precise);
  return text + "}";
}

std::string notes_of(const Opening& opening) {
  std::vector<std::string> notes;
  for (std::size_t word = 1; word < opening.config.size(); ++word)
    if (opening.config[word] != 0)
      notes.push_back(fmt::format("config{} {:#x}", word, opening.config[word]));
  if (opening.scale != 1) notes.push_back(fmt::format("scale {}", opening.scale));
  if (!opening.unit.empty()) notes.push_back("in " + printable(opening.unit));
  if (opening.per_package) notes.emplace_back("once per die");
  if (opening.snapshot) notes.emplace_back("a level");
  if (opening.period) notes.push_back(fmt::format("period {}", *opening.period));
  if (opening.frequency) notes.push_back(fmt::format("{} Hz", *opening.frequency));
  if (opening.precise > 0) notes.push_back(fmt::format("precise up to {}", opening.precise));
  return join(notes, ", ");
}

void write_as_table(std::string_view engine, std::span<const Opening> openings, const Sink& sink) {
  const auto lines = [&](const Emit& emit) {
    emit({.cells = {"EVENT", "PMU", "TYPE", "CONFIG", "SCOPE", "CPUS", ""}});
    for (const Opening& opening : openings)
      emit(
          {.cells = {printable(opening.event), printable(opening.pmu), std::to_string(opening.type),
                     fmt::format("{:#x}", opening.config[0]), std::string(scope_of(opening)),
                     format_cpu_list(opening.cpus), notes_of(opening)}});
  };
  std::vector<Align> columns(7, Align::kLeft);
  columns[2] = columns[3] = Align::kRight;
  write_grid({.columns = columns, .lines = lines}, sink);
  sink(fmt::format("Nothing was opened. A run would try the {} engine first.\n", engine));
}

}  // namespace

void write_openings(std::string_view engine, std::span<const Opening> openings, Format format,
                    const Sink& sink) {
  if (format == Format::kTable) return write_as_table(engine, openings, sink);
  if (format == Format::kCsv) {
    sink("event,pmu,type,config,config1,config2,cpus,scope\n");
    for (const Opening& opening : openings)
      sink(fmt::format("{},{},{},{},{},{},{},{}\n", csv_field(opening.event),
                       csv_field(opening.pmu), opening.type, opening.config[0], opening.config[1],
                       opening.config[2], csv_field(format_cpu_list(opening.cpus)),
                       scope_of(opening)));
    return;
  }
  sink(fmt::format(R"({{"schema": 1, "engine": "{}", "opens": [)", engine));
  std::string_view comma;
  for (const Opening& opening : openings)
    sink(fmt::format("{}\n  {}", std::exchange(comma, ","), json_object(opening)));
  sink("]}\n");
}

}  // namespace perftally
