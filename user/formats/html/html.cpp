// Writes the HTML flame graph: the sources in page/, with a report's data embedded as JSON.
// page/data.js describes that data.
#include "base/clock.h"
#include "base/strings.h"
#include "formats/html/html_events.h"
#include "formats/html/html_stacks.h"
#include "formats/key_fields.h"
#include "formats/losses.h"
#include "formats/writer.h"

namespace perftally {
namespace {

constexpr std::string_view kPage =
#include <page.html.inc>
    ;
constexpr std::string_view kDataMark = "@DATA@";

void write_page_keys(JsonWriter& json, const Report& report) {
  const std::vector<KeyField> keys = key_fields(report.keys, {});
  std::vector<std::vector<std::string>> values(keys.size());
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    auto column = values.begin();
    for (KeyField& field : key_fields(report, row)) (column++)->push_back(std::move(field.value));
  }
  for (std::size_t index = 0; index < keys.size(); ++index)
    json.object([&] {
      const bool is_text = keys[index].is_text;
      json.member("name", keys[index].name).member("isText", is_text).key("values").array([&] {
        for (const std::string& value : values[index])
          is_text ? json.value(value) : json.verbatim(value);
      });
    });
}

std::vector<std::string> page_warnings(const Report& report) {
  std::vector<std::string> warnings;
  for (const EventResult& event : report.events)
    for (const std::string& note : report.inexact_notes(event)) warnings.push_back(note + ".");
  if (report.losses != Losses{}) {
    std::vector<std::string> parts = explain_losses(report.losses, {});
    parts.insert(parts.begin(), "Losses: " + join(list_losses(report.losses), ", "));
    warnings.push_back(join(parts, " — ") + ".");
  }
  if (report.file && report.file->cut_short)
    warnings.emplace_back("The file is cut short, so the end of the run is missing.");
  if (!report.profile->has_callers)
    warnings.emplace_back("The samples have no callers. Record with -g to get whole stacks.");
  return warnings;
}

void write_page_data(const Report& report, std::size_t first_event, const Sink& sink) {
  PageStacks stacks(*report.profile);
  std::vector<PageEvent> events;
  events.reserve(report.events.size());
  for (std::size_t index = 0; index < report.events.size(); ++index)
    events.emplace_back(report, index);
  std::vector<std::size_t> line_rows;
  std::vector<std::uint32_t> line_nodes;
  for_each_stack_line(report, [&](const StackLine& line) {
    for (PageEvent& event : events) event.add(line);
    if (line.stack == kEmptyStack || !line.row) return;
    line_rows.push_back(*line.row);
    line_nodes.push_back(stacks.node_of(line.stack));
  });

  JsonWriter json(sink, JsonWriter::Style::kScript);
  json.object([&] {
    json.member("subject", report.subject).member("beganMs", report.began_ns / kNsPerMs);
    json.member("durationNs", static_cast<double>(report.duration_ns));
    json.member("engine", report.file ? std::nullopt : std::optional(report.engine));
    json.member("isComparison", report.is_comparison).member("firstEvent", first_event);
    json.member("warnings", page_warnings(report));
    json.member("bucketsPerOctave", int{PT_BUCKETS_PER_OCTAVE});
    json.member("rowCount", report.rows.size());
    json.key("keys").array([&] { write_page_keys(json, report); });
    stacks.write_members(json);
    json.key("lines").object([&] { json.member("row", line_rows).member("node", line_nodes); });
    json.object_lines("events", events, [&](const PageEvent& event) { event.write_members(json); });
  });
}

}  // namespace

void write_html(const Report& report, std::size_t event, const Sink& sink) {
  const std::size_t mark = kPage.find(kDataMark);
  sink(kPage.substr(0, mark));
  write_page_data(report, event, sink);
  sink(kPage.substr(mark + kDataMark.size()));
}

}  // namespace perftally
