// The sessions that `top` takes its intervals from: one for tasks, and one for any uncore events.
#pragma once

#include "cli/output/caveats.h"
#include "commands/top/interval.h"
#include "session/session.h"

namespace perftally {

class TopMeter {
 public:
  // Opens the sessions that the view needs, or throws.
  TopMeter(const Request& request, const Keys& view, Messages messages);

  // Its events stay the same for the whole run.
  const RunInfo& info() const { return info_; }

  void start();
  // See Session::failure_fd(). Once one is readable, take_interval() throws the failure.
  std::vector<int> failure_fds() const;
  // When the current interval began.
  std::uint64_t since_ns() const { return since_ns_; }

  // Opens a session for the view, or returns null if the current one can show it. If this throws,
  // the current session keeps counting.
  std::unique_ptr<Session> open_for(const Keys& view);
  // Replaces the tasks' session, and restarts the current interval.
  void change_to(std::unique_ptr<Session> session);

  // Ends the interval, and begins the next.
  TopInterval take_interval();

 private:
  struct Counted {
    std::unique_ptr<Session> session;
    Snapshot previous;

    Snapshot take_gain();
  };

  Keys keys_for(const Keys& view) const;
  std::unique_ptr<Session> open_tasks(const Keys& view);
  void describe();
  void begin_interval();

  Request request_;
  Messages messages_;
  Caveats caveats_;
  // Set if this machine or engine cannot count by cgroup.
  std::optional<Error> no_cgroups_;
  Counted tasks_;
  // Its session is null unless there are uncore events.
  Counted uncore_;
  RunInfo info_;
  bool has_own_proc_ = true;
  std::uint64_t start_ns_ = 0;
  std::uint64_t since_ns_ = 0;
  Losses losses_;
};

}  // namespace perftally
