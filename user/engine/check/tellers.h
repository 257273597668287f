// Inherited counters that tell each thread's count as it exits, with the rings that take the news.
#pragma once

#include <map>
#include <vector>

#include "base/bytes.h"
#include "perf/group.h"
#include "perf/ring.h"

namespace perftally {

// A teller belongs to one CPU, as a ring must, but the kernel writes its records from wherever a
// thread exits. A ring breaks, silently, if two CPUs write to it at once, and only the exits of one
// event take turns. So each teller has a ring to itself, and never samples.
class Tellers {
 public:
  // A process has only so many mappings.
  static constexpr std::size_t kMost = 8192;

  // `mode` is that of the sampling events, and `count` is how many tellers there will be.
  Tellers(const OpenMode& mode, std::size_t count);

  // Empty if the thread has exited. The group must outlive the use of this.
  std::optional<OpenGroup> open(const Plan& plan, std::size_t event, Tid tid, Cpu cpu);
  bool owns(const OpenGroup& group) const { return rings_.contains(group.fd()); }

  // Without those of tellers whose threads have all exited, which would be readable for ever.
  std::vector<int> wake_fds() const;
  void drain(const std::function<void(Bytes)>& consume);

 private:
  std::size_t ring_size_;
  OpenMode mode_;
  // By descriptor.
  std::map<int, Ring> rings_;
};

}  // namespace perftally
