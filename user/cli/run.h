// One counted run from the command line: its command, its session, and what ends it.
#pragma once

#include "cli/launcher.h"
#include "cli/options.h"
#include "cli/waiter.h"
#include "session/session.h"

namespace perftally {

class Run {
 public:
  // What to do at each moment of a schedule.
  struct Hooks {
    std::function<void()> after_delay = [] {};
    // For each interval but the last.
    std::function<void()> after_interval = [] {};
    // A descriptor to watch, or -1, and what to do when it is readable.
    std::function<int()> input = [] { return -1; };
    std::function<void()> on_input = [] {};
  };

  // Opens all, and counts nothing yet. `command` may be empty unless it is the request's target.
  Run(const Launcher& launcher, Request request, const std::vector<std::string>& command,
      const Messages& messages, Witness* witness = nullptr,
      const Launcher::BeforeExec& before_exec = {});

  const RunInfo& info() const { return session_.info(); }
  Session& session() { return session_; }
  Waiter& waiter() { return waiter_; }
  // Null without a command.
  const Job* job() const { return job_.get(); }

  // Starts counting and the command. Does neither, and returns the signal, if one has come already
  // to end a command's run. Otherwise 0.
  [[nodiscard]] int start();
  // Returns what ended the run. The counting goes on until the session is finished.
  Waiter::Wake follow(const Schedule& schedule, const Hooks& hooks);
  // Waits for the command, or ends it. Returns the exit status of the run.
  int settle(const Waiter::Wake& wake);

 private:
  const Target& aim(Request& request, const std::vector<std::string>& command) const;
  Waiter::Wake wait(std::optional<std::uint64_t> deadline_ns, const Hooks& hooks);

  const Launcher& launcher_;
  std::unique_ptr<Job> job_;
  Waiter waiter_;
  Session session_;
};

}  // namespace perftally
