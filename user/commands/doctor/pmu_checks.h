// The checks of `doctor` that concern PMUs: hardware counters, precise and memory sampling, uncore
// PMUs and the NMI watchdog.
#pragma once

#include <string>
#include <vector>

#include "commands/doctor/fix_finder.h"

namespace perftally {

struct PmuChecks {
  std::vector<Check> checks;
  // An uncore event that opens, as a user would type it. It is empty if there is none.
  std::string uncore_event;
};

// `allowed` is the widest access that perf_event_open() grants the caller, if any.
PmuChecks check_pmus(std::optional<PerfAccess> allowed, const Privileges& privileges,
                     const FixFinder& fixes);

}  // namespace perftally
