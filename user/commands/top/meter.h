// The sessions behind `top`, which count finely enough for its views and yield its intervals.
#pragma once

#include "cli/output/caveats.h"
#include "commands/top/interval.h"
#include "session/session.h"

namespace perftally {

class TopMeter {
 public:
  // Opens all that the view needs, or throws.
  TopMeter(const Request& request, const Keys& view, Messages messages);

  // Its events stay the same for the whole run.
  const RunInfo& info() const { return info_; }

  void start();
  // See Session. take_interval() then throws the failure.
  std::vector<int> failure_fds() const;
  // When the present interval began.
  std::uint64_t since_ns() const { return since_ns_; }

  // Null if the present session suits the view. After an error, that one counts on.
  std::unique_ptr<Session> open_for(const Keys& view);
  // Begins the interval anew.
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
  // Why rows cannot be by cgroup here.
  std::optional<Error> no_cgroups_;
  Counted tasks_;
  // Without a session unless there are such events.
  Counted uncore_;
  RunInfo info_;
  bool has_own_proc_ = true;
  std::uint64_t start_ns_ = 0;
  std::uint64_t since_ns_ = 0;
  Losses losses_;
};

}  // namespace perftally
