// Polls for the next event of a run: a deadline, a signal, input, a failed session, or the exit of
// the command or target.
#pragma once

#include <optional>
#include <vector>

#include "cli/run/job.h"
#include "cli/signals.h"
#include "events/target.h"
#include "host/tasks.h"
#include "perf/thread_watch.h"

namespace perftally {

class Waiter {
 public:
  struct Wake {
    enum class Cause { kDeadline, kSignal, kCommandEnded, kTargetEnded, kInput, kFailure };
    Cause cause;
    int signal = 0;
  };

  // Throws if a task of the target does not exist. `job` may be null.
  Waiter(const Target& target, const Signals& signals, const Job* job);

  // Returns whether a stop signal has arrived, even if wait() has not returned it yet.
  bool stop_requested();

  // Returns the stop signal. Without one, returns any signal from the terminal, such as Ctrl-C,
  // that was left for the command to handle, or else 0.
  int interruption() const { return signal_ != 0 ? signal_ : terminal_signal_; }

  // `input` is a file descriptor to poll, or -1. `failures` holds each Session::failure_fd().
  Wake wait(std::optional<std::uint64_t> deadline_ns, int input = -1,
            const std::vector<int>& failures = {});

 private:
  std::optional<Wake> check();

  const Signals& signals_;
  const Job* job_;
  // Set if the target is existing processes or threads (-p or -t).
  bool attached_;
  int signal_ = 0;
  int terminal_signal_ = 0;
  // The targets of -p and -t that are still alive.
  std::vector<ProcessHandle> processes_;
  std::vector<ThreadWatch> threads_;
};

}  // namespace perftally
