// The `user` engine's rings: one for each CPU, merged into time order for a SampleAccount.
#pragma once

#include <map>
#include <vector>

#include "model/sample_account.h"
#include "perf/decoder.h"
#include "perf/group.h"
#include "perf/ring.h"

namespace perftally {

class SampleReader {
 public:
  // Maps the rings, and sets in `mode` what an event needs to write to them.
  SampleReader(const CpuList& cpus, OpenMode& mode, SampleAccount& account);

  // Sends the group's records to its CPU's ring, which is made if that CPU is new.
  void connect(const OpenGroup& group);

  std::vector<int> wake_fds() const;

  // Empties the rings, and accounts for the records up to that time, which must have passed. Later
  // ones wait, since another ring may yet deliver one that precedes them.
  void consume_until(std::uint64_t time_ns);

 private:
  struct CpuRing {
    OpenGroup owner;
    Ring ring;
  };

  bool map_ring(Cpu cpu);
  std::uint32_t wakeup_bytes() const { return static_cast<std::uint32_t>(ring_size_ / 8); }

  SampleAccount& account_;
  std::size_t ring_size_;
  RecordLayout layout_;
  std::map<Cpu, CpuRing> rings_;
  std::vector<Record> waiting_;
};

}  // namespace perftally
