// One counted run from the command line: its command, its session, and what ends it.
#pragma once

#include "cli/options/options.h"
#include "cli/run/launcher.h"
#include "cli/run/waiter.h"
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
    // Called twice a second, if it is set.
    std::function<void()> show_progress = nullptr;
  };

  // Opens all, and counts nothing yet. `command` may be empty unless it is the request's target.
  Run(const Launcher& launcher, Request request, const std::vector<std::string>& command,
      const Messages& messages, Witness* witness = nullptr,
      const Launcher::BeforeExec& before_exec = {});
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  // If an error has left the command running, this stops the counting and lets the command finish.
  // Print the error first: see report_at_once().
  ~Run();

  const RunInfo& info() const { return session_ ? session_->info() : closed_info_; }
  // Not after finish().
  Session& session() { return *session_; }
  Waiter& waiter() { return waiter_; }
  // Null without a command.
  const Job* job() const { return job_.get(); }

  // Starts counting and the command. Does neither, and returns the signal, if one has come already
  // to end a command's run. Otherwise 0.
  [[nodiscard]] int start();
  // Returns what ended the run. The counting goes on until finish().
  Waiter::Wake follow(const Schedule& schedule, const Hooks& hooks);
  // Stops counting, and returns the last snapshot. If the session has failed, this prints why,
  // closes it, and returns what is left, marked as incomplete.
  Snapshot finish();
  bool has_failed() const { return !session_; }
  // Waits for the command, or ends it. Returns the exit status of the run.
  int settle(const Waiter::Wake& wake);

  // The command may wait for answers to its input, which must go on after a failure.
  void answer_after_failure(Hooks hooks) { hooks_after_failure_ = std::move(hooks); }

 private:
  const Target& aim(Request& request, const std::vector<std::string>& command) const;
  Waiter::Wake wait(std::optional<std::uint64_t> deadline_ns, const Hooks& hooks);
  Waiter::Wake follow_schedule(const Schedule& schedule, const Hooks& hooks);
  void close_session();

  const Launcher& launcher_;
  std::unique_ptr<Job> job_;
  Waiter waiter_;
  // Empty after a failure.
  std::optional<Session> session_;
  RunInfo closed_info_;
  // When the schedule ends the command.
  std::optional<std::uint64_t> end_ns_;
  std::uint64_t next_progress_ns_ = 0;
  Hooks hooks_after_failure_;
};

// Waits for the command, or ends it, as `wake` asks. Returns the exit status of the run.
int settle_job(Job& job, const Waiter::Wake& wake);

// After an error: says that the command runs on, unless its end is at hand.
void announce_uncounted_command(Waiter& waiter, std::optional<std::uint64_t> end_ns);

// Calls `work`. An error in it is printed now, and not after destructors have waited for a command.
// A ReportedError is thrown in its place.
void report_at_once(const std::function<void()>& work);

}  // namespace perftally
