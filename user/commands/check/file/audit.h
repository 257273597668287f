// `check --input`: finds what in a perf.data file makes perf's report of it wrong, such as reused
// tids or lost records. With --against, it checks another tool's results for the file instead.
#pragma once

#include "commands/check/file/claims.h"
#include "perfdata/recording.h"

namespace perftally {

Verdict audit(Recording& recording, const Messages& messages);
Verdict audit_claims(Recording& recording, const std::vector<Claim>& claims,
                     const Messages& messages);

}  // namespace perftally
