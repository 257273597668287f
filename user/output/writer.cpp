#include "output/writer.h"

namespace perftally {

void write_report(const Report& report, const OutputOptions& options, bool first,
                  const Sink& sink) {
  switch (options.format) {
    case Format::kTable:
      if (!first) sink("\n");
      return write_table(report, options.top_rows, sink);
    case Format::kJson:
      return write_json(report, sink);
    case Format::kCsv:
      return write_csv(report, first, sink);
    default:
      return;
  }
}

}  // namespace perftally
