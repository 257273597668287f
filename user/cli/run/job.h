// Job control for the launched command: terminates it on request, and restores the terminal after
// it has exited.
#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <vector>

#include "perf/command.h"

namespace perftally {

class Job {
 public:
  // The child calls `restore` before its exec, to undo what perftally changed for itself.
  Job(std::vector<std::string> arguments, const std::function<void()>& restore,
      const Command::Spawn& spawn);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  // Leaves a running command alone. That happens only after an error in perftally itself.
  ~Job();

  Pid pid() const { return command_.pid(); }
  const ProcessHandle& process() const { return command_.process(); }
  const Command& command() const { return command_; }
  void release() { command_.release(); }

  // Waits for the command to exit, and returns its status.
  int wait();
  // Sends the signal. A command that keeps running gets SIGTERM after 2 s, and SIGKILL after 5 s.
  // Once the command has exited, its descendants get SIGTERM. Returns the command's status.
  int end(int signal);

 private:
  struct Terminal {
    Fd fd;
    termios modes;
  };

  static std::optional<Terminal> foreground_terminal();
  void reclaim_terminal(bool with_modes) const;

  Command command_;
  std::optional<Terminal> terminal_;
};

}  // namespace perftally
