// The three sides of a checked run, and the judging of them.
#pragma once

#include "commands/check/live/thread_pairs.h"
#include "commands/check/live/trail.h"
#include "commands/check/verdict.h"
#include "engine/check/testimony.h"
#include "model/report.h"

namespace perftally {

// Both reports have rows by thread, and the same columns.
struct Evidence {
  const Report& bpf;
  const Report& decoded;
  const Trail& trail;
  const Testimony& kernel;

  std::uint64_t lost_records() const {
    return std::max(kernel.lost_records, decoded.losses.records);
  }
};

Verdict judge(const Evidence& evidence);

// The parts of judge(), each for one event of `evidence.bpf`.

// BPF's count of each thread against the kernel's, and the decoded periods against their values.
// Returns how many threads the kernel gave only as a sum.
std::size_t judge_threads(const Evidence& evidence, const ThreadPairs& pairs,
                          const EventResult& event, Verdict& verdict);
// The samples that BPF took, and their weights, against those in the ring.
void judge_samples(const Evidence& evidence, const EventResult& event, Verdict& verdict);

}  // namespace perftally
