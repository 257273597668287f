// Decodes the records in the `user` engine's ring buffers, and merges them in time order.
#pragma once

#include "engine/sample_rings.h"
#include "perf/decoder.h"

namespace perftally {

class SampleReader : public SampleRings {
 public:
  SampleReader(const CpuList& cpus, OpenMode& mode, Use use);

  // Drains the ring buffers, and passes on the records up to that time, which must be in the past.
  // Later records wait, since another buffer may still deliver an earlier one.
  void read_until(std::uint64_t time_ns, const std::function<void(const Record&)>& consume);

 private:
  RecordLayout layout_;
  std::vector<Record> waiting_;
};

}  // namespace perftally
