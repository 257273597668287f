// A thread that empties the kernel's rings, so that they do not wait for a caller who is printing.
#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "base/fd.h"

namespace perftally {

class Collector {
 public:
  // Calls `collect` whenever one of the descriptors is readable. It returns those to wait for next,
  // or none to end the thread.
  Collector(std::vector<int> fds, std::function<std::vector<int>()> collect);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector();

 private:
  Fd stop_;
  std::thread thread_;
};

}  // namespace perftally
