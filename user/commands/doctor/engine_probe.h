// Finds out which engine a request would get, by opening a session with the same code that the
// commands use. The session is never started.
#pragma once

#include <string>
#include <vector>

#include "commands/doctor/diagnosis.h"
#include "commands/doctor/privileges.h"

namespace perftally {

// Probes the common requests of `stat` and `record`, and one for `uncore_event` unless that is
// empty. It forks, so the caller must have no other thread.
std::vector<EngineProbe> probe_common_requests(const Privileges& privileges,
                                               const std::string& uncore_event);

// Probes the session of `serve`, which has no other engine to fall back to.
EngineProbe probe_serve(const Privileges& privileges);

}  // namespace perftally
