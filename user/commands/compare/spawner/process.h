// The code of the program perftally-spawner, and what it shares with perftally. It uses only the C
// library, so that the program stays small.
#pragma once

#include <sys/resource.h>

#include <ctime>

namespace perftally {

// The spawner's arguments. The assignments are followed by the command's path and its words.
enum SpawnerArgument { kChannelFd = 1, kPipeFd, kSignalMask, kAssignmentCount, kFirstAssignment };

// The command's process writes this to the pipe just before its exec.
struct StateBeforeExec {
  rusage usage;
  timespec time;
};

// Follows the protocol of Command::Spawn.
[[noreturn]] void run_spawner(char** argv);

}  // namespace perftally
