// Waits for whatever comes first: a deadline, a signal, a failure, or the end of command or target.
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

  // Throws if a task of the target is not there. `job` may be null.
  Waiter(const Target& target, const Signals& signals, const Job* job);

  // Whether a signal has come to end the run, even if wait() has yet to return it.
  bool told_to_end();

  // That signal, or else a key such as Ctrl-C that was left to the command. 0 if none has come.
  int interruption() const { return signal_ != 0 ? signal_ : key_; }

  // `input` is one more descriptor to watch, or -1. So is each of `failures`, from sessions.
  Wake wait(std::optional<std::uint64_t> deadline_ns, int input = -1,
            const std::vector<int>& failures = {});

 private:
  std::optional<Wake> check();

  const Signals& signals_;
  const Job* job_;
  bool attached_;
  int signal_ = 0;
  int key_ = 0;
  // Those that are still alive.
  std::vector<ProcessHandle> processes_;
  std::vector<ThreadWatch> threads_;
};

}  // namespace perftally
