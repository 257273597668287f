// The entry of `perftally record` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kRecordCommand;

}  // namespace perftally
