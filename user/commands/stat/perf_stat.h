// The three formats of `perf stat`, as its version 6.12 prints them.
#pragma once

#include "formats/writer.h"
#include "metrics/metrics.h"

namespace perftally {

struct PerfLayout {
  enum class Style { kHuman, kSeparated, kJson };

  Style style = Style::kHuman;
  std::string separator;
  bool metrics_only = false;
  // As the user's locale does, in the human style.
  bool groups_digits = true;
  // The lines have a field for the spread of several runs.
  bool with_noise = false;
  bool lists_runs = false;
  bool marks_summary = true;
  bool clears_screen = false;
  // -G names as many cgroups as -e events. Unless more were added, each has its own alone.
  bool pairs_cgroups = false;
};

// What the formats say of a run, beyond its counts.
struct PerfSubject {
  // Such as "'sleep 1'" or "process id '410'".
  std::string title;
  // Of the events, in their order.
  std::vector<std::string> names;
  Topology topology;
  // The kernel's number for each die.
  std::map<Place, Die> dies;
  // Rows that stand even if they counted nothing.
  std::vector<RowLabel> rows;
  // Those that were named come first, in that order, and as they were typed.
  CgroupChoice cgroups;
  // There are too many rows to show those that are 0.
  bool skips_zeros = false;
};

// `turn` is how many intervals were written before this sheet.
void write_perf_stat(Sheet sheet, const Metrics& metrics, const PerfSubject& subject,
                     const PerfLayout& layout, std::size_t turn, const Sink& sink);

}  // namespace perftally
