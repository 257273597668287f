// The session's background thread. It drains the ring buffers, so that they do not overflow while
// the caller is busy.
#pragma once

#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "base/fd.h"

namespace perftally {

class Collector {
 public:
  // Calls `collect` whenever one of `fds` is readable. `collect` returns the file descriptors to
  // wait for next. If it throws, the thread ends.
  Collector(std::vector<int> fds, std::function<std::vector<int>()> collect, bool high_priority);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector() { stop(); }

  // Before stop() is called, this becomes readable only if the thread has failed.
  int failure_fd() const { return stop_.get(); }
  // Ends the thread, and returns the exception that it failed with, if any.
  std::exception_ptr stop();

 private:
  Fd stop_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace perftally
