// The entry of `perftally completion` in the list of commands.
#pragma once

#include "cli/subcommand.h"

namespace perftally {

extern const SubcommandSpec kCompletionCommand;

// Runs `perftally __complete LINE`, which the completion scripts call on each Tab.
int run_complete(std::span<const std::string> arguments, const Program& program);

}  // namespace perftally
