// The rings into which events write their records: one for each CPU.
#pragma once

#include <map>
#include <vector>

#include "base/bytes.h"
#include "perf/group.h"
#include "perf/ring.h"

namespace perftally {

class SampleRings {
 public:
  // Maps the rings, and sets in `mode` what an event needs to write to them.
  SampleRings(const CpuList& cpus, OpenMode& mode);

  // Sends the group's records to its CPU's ring, which is made if that CPU is new.
  void connect(const OpenGroup& group);

  std::vector<int> wake_fds() const;
  void drain(const std::function<void(Bytes)>& consume);

 private:
  struct CpuRing {
    OpenGroup owner;
    Ring ring;
  };

  bool map_ring(Cpu cpu);
  std::uint32_t wakeup_bytes() const { return static_cast<std::uint32_t>(ring_size_ / 8); }

  std::size_t ring_size_;
  std::map<Cpu, CpuRing> rings_;
};

}  // namespace perftally
