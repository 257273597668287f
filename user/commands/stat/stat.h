// The entry of `perftally stat` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kStatCommand;

}  // namespace perftally
