// Starts commands, with the signals and limits that perftally itself was started with.
#pragma once

#include <sys/resource.h>

#include <memory>

#include "cli/run/job.h"
#include "cli/signals.h"

namespace perftally {

class Launcher {
 public:
  // What the child does last of all before its exec.
  using BeforeExec = std::function<void()>;

  struct Ended {
    // As a shell gives it.
    int status = 0;
    // A signal to perftally, or a key such as Ctrl-C, that came meanwhile. 0 if none did.
    int interruption = 0;
  };

  // Raises the limit on descriptors, and blocks the signals that end a run.
  Launcher();

  const Signals& signals() const { return signals_; }

  // The job waits to be released. The caller must have no other thread.
  std::unique_ptr<Job> launch(std::vector<std::string> words,
                              const BeforeExec& before_exec = {}) const;
  // Runs a line of shell, uncounted, to its end.
  Ended run_shell(const std::string& line, const BeforeExec& before_exec = {}) const;

 private:
  rlimit descriptors_{};
  Signals signals_;
};

}  // namespace perftally
