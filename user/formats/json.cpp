// Schema 1 of --format json. Written piece by piece, since a run can have millions of rows.
#include <fmt/core.h>

#include <utility>

#include "formats/escape.h"
#include "formats/key_fields.h"
#include "formats/writer.h"

namespace perftally {
namespace {

// Adds an object for each field that has samples to a list. `lead` holds their first members.
void add_weights(const std::string& lead, const Weights& weights, std::string_view line_break,
                 std::string& list) {
  for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
    const Histogram& histogram = weights.fields[field];
    if (histogram.count() == 0) continue;
    list += fmt::format(
        R"({}{}{{{}"field": "{}", "samples": {}, "sum": {}, "min": {}, "max": {}, "p50": {}, )"
        R"("p99": {}, "buckets": [)",
        list.empty() ? "" : ",", line_break, lead, kWeightFields[field], histogram.count(),
        histogram.sum(), histogram.min(), histogram.max(), histogram.percentile(50),
        histogram.percentile(99));
    std::string_view comma;
    for (const Histogram::Bucket& bucket : histogram.buckets())
      list += fmt::format(R"({}{{"le": {}, "count": {}}})", std::exchange(comma, ", "),
                          Histogram::bucket_max(bucket.index), bucket.count);
    list += "]}";
  }
}

void write_weights(const Report& report, std::string_view outer, std::string_view inner,
                   const Sink& sink) {
  std::string totals;
  std::string levels;
  for (const EventResult& event : report.events) {
    if (!event.weights) continue;
    const std::string lead = fmt::format(R"("event": {}, )", json_string(event.info.name));
    add_weights(lead, event.weights->all, inner, totals);
    for (const auto& [level, weights] : event.weights->by_level)
      add_weights(fmt::format(R"({}"mem": "{}", )", lead, level_name(level)), weights, inner,
                  levels);
  }
  sink(fmt::format(R"(],{}"weights": [{})", outer, totals));
  if (!levels.empty()) sink(fmt::format(R"(],{}"weights_by_mem": [{})", outer, levels));
}

std::string event_object(const EventResult& event) {
  std::string text =
      fmt::format(R"({{"name": {}, "status": "{}", "unit": {})", json_string(event.info.name),
                  status_name(event.status), json_string(event.info.unit));
  if (event.info.user_only) text += R"(, "user_only": true)";
  if (event.info.is_estimate) text += R"(, "estimate": true)";
  if (event.info.rows_are_estimates) text += R"(, "rows_are_estimates": true)";
  if (event.incomplete)
    text += fmt::format(R"(, "incomplete": "{}")", cause_name(*event.incomplete));
  if (const auto& leader = event.info.attributed_to)
    text += fmt::format(R"(, "approximate": true, "charged_to": {})", json_string(*leader));
  if (const auto& engine = event.info.uncore_engine)
    text += fmt::format(R"(, "engine": "{}")", *engine);
  if (!event.info.column) return text + "}";

  // An event whose target never ran has counted exactly nothing. One that waited for the PMU has
  // not.
  const Tally& total = event.total;
  if (total.ran() || total.enabled_ns == 0)
    text += fmt::format(R"(, "total": {}, "unattributed": {})", total.count, event.unattributed);
  if (total.ran()) text += fmt::format(R"(, "scaled": {})", json_real(event.scaled(total)));
  return text + fmt::format(R"(, "samples": {}, "enabled_ns": {}, "running_ns": {}}})",
                            total.samples, total.enabled_ns, total.running_ns);
}

void write_rows(const Report& report, std::string_view line_break, const Sink& sink) {
  std::vector<std::string> names;
  names.reserve(report.events.size());
  for (const EventResult& event : report.events) names.push_back(json_string(event.info.name));

  std::string_view comma;
  for (const std::uint32_t row : report.ranking()) {
    const std::string keys = json_keys(report, row);
    for (std::size_t index = 0; index < report.events.size(); ++index) {
      const EventResult& event = report.events[index];
      const Tally* cell = report.cell(row, event);
      if (cell == nullptr) continue;
      std::string weights;
      if (const Weights* of_cell = report.weights(row, event))
        add_weights("", *of_cell, "", weights);
      const std::string total =
          report.inclusive ? fmt::format(R"(, "total": {})", report.with_callees(row, event).count)
                           : "";
      sink(fmt::format(R"({}{}{{"event": {}{}, "value": {}, "scaled": {}, "samples": {}{}{}}})",
                       std::exchange(comma, ","), line_break, names[index], keys, cell->count,
                       json_real(event.scaled(*cell)), cell->samples, total,
                       weights.empty() ? "" : R"(, "weights": [)" + weights + "]"));
    }
  }
}

}  // namespace

void write_json(const Report& report, const Report* functions, const Sink& sink,
                const JsonMembers& more) {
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
  if (functions != nullptr) {
    sink(fmt::format(R"(],{}"functions": [)", outer));
    write_rows(*functions, inner, sink);
  }
  if (report.keeps_weights) write_weights(report, outer, inner, sink);

  sink("],");
  if (more) more(outer, inner);
  if (const auto& file = report.file)
    sink(fmt::format(R"({}"cut_short": {}, "skipped": {{"records": {}, "features": {}}},)", outer,
                     file->cut_short, file->skipped_records, file->skipped_features));

  const Losses& lost = report.losses;
  sink(fmt::format(
      R"({}"losses": {{"threads": {}, "stacks": {}, "records": {}, "reads": {}, "throttles": {})",
      outer, lost.threads, lost.stacks, lost.records, lost.reads, lost.throttles));
  if (lost.weights > 0) sink(fmt::format(R"(, "weights": {})", lost.weights));
  if (lost.gaps > 0) sink(fmt::format(R"(, "gaps": {})", lost.gaps));
  sink("}}\n");
}

}  // namespace perftally
