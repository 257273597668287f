// The entry of `perftally doctor` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kDoctorCommand;

}  // namespace perftally
