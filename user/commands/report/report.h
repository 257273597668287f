// The entry of `perftally report` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kReportCommand;

}  // namespace perftally
