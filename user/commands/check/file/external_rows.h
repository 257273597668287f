// `check --against`: parses another tool's results for a recording, and compares them with the
// correct sums.
#pragma once

#include "commands/check/check_result.h"
#include "perfdata/recording.h"

namespace perftally {

// One row of the other tool's CSV file.
struct ExternalRow {
  // The row's number, for messages. The header is row 1, and empty lines do not count.
  std::size_t row = 0;
  std::string event;
  Tid tid{};
  // A negative period is stored modulo 2^64, as the tool's own unsigned sum would be.
  std::uint64_t period = 0;
  bool is_negative = false;
};

// Parses CSV that has the columns event, tid and period (or value), in any order and among any
// others. Column names may have any case, and tabs or semicolons may replace the commas. Comment
// lines and rows without a tid are skipped. Throws Malformed.
std::vector<ExternalRow> parse_external_rows(std::string_view text);

// Gives a finding for each wrong, missing or extra row, with the decoding bug that would explain
// it. A row may leave off an event's modifiers if the name stays unique.
CheckResult audit_external_rows(Recording& recording, const std::vector<ExternalRow>& external_rows,
                                const Messages& messages);

}  // namespace perftally
