// Compares the three sources of a live `check`: the BPF maps, the decoded samples, and the kernel's
// counts from read(). The inputs are plain values and nothing here makes a system call, so a test
// can corrupt one source and expect a finding.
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

// The steps of compare_counts(). Each handles one event of `inputs.bpf`.

// Compares BPF's count of each thread with the kernel's, and the decoded periods with the counter
// values in the samples. Returns the number of threads whose counts the kernel gave only as a sum.
std::size_t judge_threads(const Evidence& evidence, const ThreadPairs& pairs,
                          const EventResult& event, Verdict& verdict);
// Compares the samples that BPF took, and their weights, with those in the perf ring buffer.
void judge_samples(const Evidence& evidence, const EventResult& event, Verdict& verdict);

}  // namespace perftally
