// Tries what the machine's PMUs can do.
#pragma once

#include <string>
#include <vector>

#include "commands/doctor/remedies.h"

namespace perftally {

struct PmuChecks {
  std::vector<Check> checks;
  // One that opens, as it would be typed. Empty if there is none.
  std::string uncore_event;
};

// `allowed` is the most that the caller may count; empty if nothing.
PmuChecks check_pmus(std::optional<PerfAccess> allowed, const Rights& rights,
                     const Remedies& remedies);

}  // namespace perftally
