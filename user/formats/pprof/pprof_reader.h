// Reads a pprof profile: one that perftally saved, or another program's.
#pragma once

#include "base/bytes.h"
#include "base/messages.h"
#include "model/report.h"

namespace perftally {

// `start` is up to the first 64 bytes of a file.
bool looks_like_pprof(Bytes start);

// The report has a profile, and no key of code. Throws Malformed for damage, and beyond the limits
// of pprof_format.h. Another program's source lines are kept only if `naming` asks for lines.
Report read_pprof(Bytes file, const Messages& messages, const Naming& naming = {});

}  // namespace perftally
