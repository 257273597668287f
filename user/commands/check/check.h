// The entry of `perftally check` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kCheckCommand;

}  // namespace perftally
