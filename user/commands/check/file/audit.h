// `check --input`: finds what in a perf.data file makes perf's report of it wrong, such as reused
// tids or lost records. external_rows.h checks another tool's results for the file instead.
#pragma once

#include "commands/check/file/external_rows.h"
#include "perfdata/recording.h"

namespace perftally {

// "perf" in the findings means version 6.13 or later, and a note says how many rows an older one
// gets wrong. A finding's amount is how far perf's sum is off, or the number of lost records or of
// throttles.
CheckResult audit(Recording& recording, const Messages& messages);

}  // namespace perftally
