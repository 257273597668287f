// The entry of `perftally compare` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kCompareCommand;

}  // namespace perftally
