// The entry of `perftally manual` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kManualCommand;

}  // namespace perftally
