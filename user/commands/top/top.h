// The entry of `perftally top` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kTopCommand;

}  // namespace perftally
