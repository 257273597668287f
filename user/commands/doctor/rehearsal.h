// Opens a run with the code that the commands use, to see what they would choose. Counts nothing.
#pragma once

#include <string>
#include <vector>

#include "commands/doctor/diagnosis.h"
#include "host/rights.h"

namespace perftally {

// The usual requests of `stat` and `record`, and one for `uncore_event` unless that is empty.
// Forks, so the caller must have no other thread.
std::vector<Rehearsal> rehearse_usual_requests(const Rights& rights,
                                               const std::string& uncore_event);

// The counting of `serve`, which has no other engine to fall back to.
Rehearsal rehearse_serve(const Rights& rights);

}  // namespace perftally
