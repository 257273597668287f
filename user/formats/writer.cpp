#include "formats/writer.h"

#include <algorithm>

#include "formats/diff/diff.h"
#include "model/profile/regroup.h"

namespace perftally {
namespace {

Report regroup_for_output(const Report& report, Keys keys, const OutputOptions& options) {
  keys.line = keys.function && options.lines;
  Report result = regroup(report, keys);
  if (options.format == Format::kTable && keys.need_code() && options.event > 0) {
    const auto chosen = result.events.begin() + static_cast<std::ptrdiff_t>(options.event);
    std::rotate(result.events.begin(), chosen, chosen + 1);
  }
  return result;
}

void write_in_format(const Report& report, const OutputOptions& options, bool first,
                     const Sink& sink) {
  std::optional<Report> functions;
  if (report.profile && !report.keys.need_code() &&
      (options.format == Format::kTable || options.format == Format::kJson))
    functions = regroup_for_output(report, {.function = true}, options);

  switch (options.format) {
    case Format::kTable:
      if (!first) sink("\n");
      return write_table(report, functions ? &*functions : nullptr, options.top_rows, sink);
    case Format::kJson:
      return write_json(report, functions ? &*functions : nullptr, sink);
    case Format::kCsv:
      if (first) sink(csv_header(report));
      return write_csv_lines(report, csv_time(report), sink);
    case Format::kFolded:
      return write_folded(report, options.event, sink);
    case Format::kPprof:
      return write_pprof(report, sink);
    case Format::kHtml:
      return write_html(report, options.event, sink);
  }
}

void write_comparison(const Report& report, const OutputOptions& options, const Sink& sink) {
  if (options.format == Format::kFolded) return write_folded_diff(report, options.event, sink);
  if (options.format == Format::kHtml) return write_html(report, options.event, sink);
  write_diff(regroup(report, options.keys.value_or(report.keys)), options, sink);
}

}  // namespace

void write_report(const Report& report, const OutputOptions& options, bool first,
                  const Sink& sink) {
  if (report.is_comparison) return write_comparison(report, options, sink);
  Keys keys = options.keys.value_or(report.keys);
  if (holds_stacks(options.format)) keys = keys.without_code();
  if (keys == report.keys) return write_in_format(report, options, first, sink);
  write_in_format(regroup_for_output(report, keys, options), options, first, sink);
}

}  // namespace perftally
