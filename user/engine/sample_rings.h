// The rings into which events write their records: one for each CPU.
#pragma once

#include <map>
#include <vector>

#include "base/bytes.h"
#include "perf/group.h"
#include "perf/ring.h"

namespace perftally {

// What a reader needs of each record to tell whose it is, and to order it.
inline constexpr std::uint64_t kIdFields =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;

// For the errno of Ring::map().
Error ring_error(int code);

class SampleRings {
 public:
  // Rings for news are smaller, and wake their reader with each record. Those for the side-band
  // records of a plain count are smaller still, so that they add nothing to its start.
  enum class Use { kSamples, kNews, kSideband };

  // Maps the rings, and sets in `mode` what an event needs to write to them. A wake-up is an
  // interrupt of the CPU that writes, so those that `counted` leaves out wait until theirs is half
  // full.
  SampleRings(const CpuList& cpus, OpenMode& mode, Use use = Use::kSamples, Target counted = {});

  // Each ring has that size, or less if no more memory may be locked.
  static std::size_t wanted_size(std::size_t cpus, Use use = Use::kSamples);
  std::size_t ring_size() const { return ring_size_; }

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
  std::uint32_t wakeup_bytes() const {
    return use_ == Use::kNews ? 1 : static_cast<std::uint32_t>(ring_size_ / 8);
  }

  Use use_;
  Target counted_;
  std::size_t ring_size_;
  std::map<Cpu, CpuRing> rings_;
};

}  // namespace perftally
