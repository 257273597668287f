// The entry of `perftally serve` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kServeCommand;

}  // namespace perftally
