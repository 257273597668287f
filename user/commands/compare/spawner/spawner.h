// Starts the commands of `compare` so that ru_maxrss is their own peak memory.
//
// The kernel keeps ru_maxrss across an exec, and only a fork resets it. If perftally's child
// executed the command directly, the command's peak would be at least that child's RSS, which is
// more than many programs need. The child therefore executes the tiny program perftally-spawner,
// which forks the command as GNU time does. A newly started perftally could not serve as the
// spawner, because it already uses as much memory as a statically linked command.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"
#include "commands/compare/simple_command.h"
#include "host/cpu_times.h"

namespace perftally {

// What a command used from its exec on.
struct CommandUsage {
  // The time just before the exec, on the clock of now_ns().
  std::uint64_t began_ns = 0;
  CpuTimes times;
  // Empty if the peak may date from before the exec.
  std::optional<std::uint64_t> peak_bytes;
};

// perftally's side of the spawner, for one run of one command.
class Spawner {
 public:
  Spawner();

  // Returns whether perftally-spawner was found. Without it, the copy of perftally forks the
  // command.
  bool has_program() const { return static_cast<bool>(program_); }

  // Has the contract of Command::Spawn. The program at `path` gets `signal_mask`, and perftally's
  // environment with the command's assignments added.
  [[noreturn]] void exec(int channel, const std::string& path, const SimpleCommand& command,
                         const sigset_t& signal_mask) const;

  // Call this once the command has exited, with what wait4() gave for it.
  CommandUsage read_usage(const rusage& usage) const;

 private:
  Fd program_;
  // A pipe that carries the process's state just before its exec.
  Fd read_end_;
  Fd write_end_;
};

}  // namespace perftally
