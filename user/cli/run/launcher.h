// Launches commands with the signal mask and resource limits that perftally was started with.
#pragma once

#include <sys/resource.h>

#include <memory>

#include "cli/run/job.h"
#include "cli/signals.h"

namespace perftally {

class Launcher {
 public:
  // Runs in the child, just before the exec.
  using BeforeExec = std::function<void()>;

  struct ShellResult {
    // The exit code, or 128 + N after signal N.
    int status = 0;
    // A signal that perftally received in the meantime, such as SIGINT from Ctrl-C, or 0.
    int interruption = 0;
  };

  // Raises RLIMIT_NOFILE, and blocks the signals that stop a run.
  Launcher();

  const Signals& signals() const { return signals_; }

  // Forks a child that waits for Job::release() before its exec. The caller must be
  // single-threaded. With `spawn`, the signals stay blocked so that Ctrl-C cannot end the launch
  // half way, and the spawned process must set Signals::original_mask().
  std::unique_ptr<Job> launch(std::vector<std::string> words, const BeforeExec& before_exec = {},
                              const Command::Spawn& spawn = {}) const;
  // Runs a shell command without counting it, and waits for it to exit.
  ShellResult run_shell(const std::string& line, const BeforeExec& before_exec = {}) const;

 private:
  rlimit original_fd_limit_{};
  Signals signals_;
};

}  // namespace perftally
