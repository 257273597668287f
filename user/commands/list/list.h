// The entry of `perftally list` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kListCommand;

}  // namespace perftally
