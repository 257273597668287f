// Provides a file descriptor that reports when a thread exits.
#pragma once

#include <optional>

#include "base/fd.h"
#include "base/ids.h"

namespace perftally {

// It is a dummy event on the thread, which gives POLLHUP at the exit. Unlike a pidfd or a file in
// /proc, it stays with the thread when an exec changes its tid.
class ThreadWatch {
 public:
  // Empty if there is no such thread.
  static std::optional<ThreadWatch> open(Tid tid);

  int fd() const { return event_.get(); }

 private:
  ThreadWatch(Fd event, Mapping page) : event_(std::move(event)), page_(std::move(page)) {}

  Fd event_;
  // An event that is not mapped always reports a hang-up.
  Mapping page_;
};

}  // namespace perftally
