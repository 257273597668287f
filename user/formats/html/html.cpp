// Writes the HTML flame graph: the sources in page/, with a report's data embedded as JSON.
// page/data.js describes that data.
#include <fmt/core.h>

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

std::string page_keys(const Report& report) {
  const std::vector<KeyField> keys = key_fields(report.keys, {});
  std::vector<PageList> values(keys.size());
  for (std::size_t row = 0; row < report.rows.size(); ++row) {
    auto list = values.begin();
    for (const KeyField& field : key_fields(report.keys, report.rows.label(row)))
      (list++)->add(field.is_text ? page_text(field.value) : field.value);
  }
  PageList columns;
  for (std::size_t index = 0; index < keys.size(); ++index)
    columns.add(fmt::format(R"({{"name":"{}","isText":{},"values":{}}})", keys[index].name,
                            keys[index].is_text, values[index].json()));
  return columns.json();
}

std::string page_warnings(const Report& report) {
  PageList warnings;
  for (const EventResult& event : report.events)
    if (!event.inexact_kind().empty()) warnings.add_text(event.inexact_note() + ".");
  if (report.losses != Losses{}) {
    std::vector<std::string> parts = explain_losses(report.losses, {});
    parts.insert(parts.begin(), "Losses: " + join(list_losses(report.losses), ", "));
    warnings.add_text(join(parts, " — ") + ".");
  }
  if (report.file && report.file->cut_short)
    warnings.add_text("The file is cut short, so the end of the run is missing.");
  if (!report.profile->has_callers)
    warnings.add_text("The samples have no callers. Record with -g to get whole stacks.");
  return warnings.json();
}

void write_page_data(const Report& report, std::size_t first_event, const Sink& sink) {
  PageStacks stacks(*report.profile);
  std::vector<PageEvent> events;
  events.reserve(report.events.size());
  for (std::size_t index = 0; index < report.events.size(); ++index)
    events.emplace_back(report, index);
  PageList line_rows;
  PageList line_nodes;
  for_each_stack_line(report, [&](const StackLine& line) {
    for (PageEvent& event : events) event.add(line);
    if (line.stack == kEmptyStack || !line.row) return;
    line_rows.add_count(*line.row);
    line_nodes.add_count(stacks.node_of(line.stack));
  });

  sink(fmt::format(
      R"({{"subject":{},"beganMs":{},"durationNs":{},"engine":{},"isComparison":{},)"
      R"("firstEvent":{},"warnings":{},"bucketsPerOctave":{},"rowCount":{},"keys":{},)",
      page_text(report.subject), report.began_ns / kNsPerMs, report.duration_ns,
      report.file ? "null" : page_text(report.engine), report.is_comparison, first_event,
      page_warnings(report), int{PT_BUCKETS_PER_OCTAVE}, report.rows.size(), page_keys(report)));
  sink(stacks.json_members());
  sink(fmt::format(R"(,"lines":{{"row":{},"node":{}}},"events":[)", line_rows.json(),
                   line_nodes.json()));
  for (const PageEvent& event : events) sink((&event == events.data() ? "" : ",") + event.json());
  sink("]}");
}

}  // namespace

void write_html(const Report& report, std::size_t event, const Sink& sink) {
  const std::size_t mark = kPage.find(kDataMark);
  sink(kPage.substr(0, mark));
  write_page_data(report, event, sink);
  sink(kPage.substr(mark + kDataMark.size()));
}

}  // namespace perftally
