// Tries all that the commands need of this machine and this user.
#pragma once

#include "commands/doctor/diagnosis.h"

namespace perftally {

// Changes nothing that outlasts the call. Forks, so the caller must have no other thread.
Diagnosis diagnose();

}  // namespace perftally
