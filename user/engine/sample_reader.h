// Merges the `user` engine's rings into time order for a SampleAccount.
#pragma once

#include "engine/sample_rings.h"
#include "model/sample_account.h"
#include "perf/decoder.h"

namespace perftally {

class SampleReader : public SampleRings {
 public:
  SampleReader(const CpuList& cpus, OpenMode& mode, SampleAccount& account);

  // Empties the rings, and accounts for the records up to that time, which must have passed. Later
  // ones wait, since another ring may yet deliver one that precedes them.
  void consume_until(std::uint64_t time_ns);

 private:
  SampleAccount& account_;
  RecordLayout layout_;
  std::vector<Record> waiting_;
};

}  // namespace perftally
