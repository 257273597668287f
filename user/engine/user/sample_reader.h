// Merges the `user` engine's rings into time order.
#pragma once

#include "engine/sample_rings.h"
#include "perf/decoder.h"

namespace perftally {

class SampleReader : public SampleRings {
 public:
  SampleReader(const CpuList& cpus, OpenMode& mode, Use use);

  // Empties the rings, and hands over the records up to that time, which must have passed. Later
  // ones wait, since another ring may yet deliver one that precedes them.
  void read_until(std::uint64_t time_ns, const std::function<void(const Record&)>& consume);

 private:
  RecordLayout layout_;
  std::vector<Record> waiting_;
};

}  // namespace perftally
