// The launched command as a job: how it is made to end, and the terminal that it leaves behind.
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
  Job(std::vector<std::string> arguments, const std::function<void()>& restore);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  // A command that still runs is left running, since only an error of perftally leads here.
  ~Job();

  Pid pid() const { return command_.pid(); }
  const ProcessHandle& process() const { return command_.process(); }
  const Command& command() const { return command_; }
  void release() { command_.release(); }

  // Waits for the command's own end, and returns its status.
  int wait();
  // Sends the signal, then stronger ones until the command has ended. What it has started gets
  // SIGTERM after that. Returns the command's status.
  int end(int signal);

 private:
  struct Terminal {
    Fd fd;
    termios modes;
  };

  static std::optional<Terminal> foreground_terminal();
  void take_back_terminal(bool with_modes) const;

  Command command_;
  std::optional<Terminal> terminal_;
};

}  // namespace perftally
