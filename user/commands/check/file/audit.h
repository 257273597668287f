// Looks through a recording for what makes perf's report of it wrong, or another tool's.
#pragma once

#include "commands/check/file/claims.h"
#include "perfdata/recording.h"

namespace perftally {

Verdict audit(Recording& recording, const Messages& messages);
Verdict audit_claims(Recording& recording, const std::vector<Claim>& claims,
                     const Messages& messages);

}  // namespace perftally
