// A thread that empties the kernel's rings, so that they do not wait for a caller who is printing.
#pragma once

#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "base/fd.h"

namespace perftally {

class Collector {
 public:
  // Calls `collect` whenever one of the descriptors is readable. It returns those to wait for next.
  // If it throws, the thread ends. With `runs_first`, the thread asks for a higher priority.
  Collector(std::vector<int> fds, std::function<std::vector<int>()> collect, bool runs_first);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector() { stop(); }

  // Until stop(), it turns readable only if the thread has failed.
  int failure_fd() const { return stop_.get(); }
  // Ends the thread, and returns what it failed with, if it did.
  std::exception_ptr stop();

 private:
  Fd stop_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace perftally
