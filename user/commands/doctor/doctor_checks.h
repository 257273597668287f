// Runs the checks of `doctor` on this machine, with the caller's privileges.
#pragma once

#include "commands/doctor/diagnosis.h"

namespace perftally {

// Leaves the machine as it was. It forks, so the caller must have no other thread.
Diagnosis diagnose();

}  // namespace perftally
