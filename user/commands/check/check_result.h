// The result of `perftally check`: the counts that it compared, and the differences that it found.
// live/ and file/ fill it in, and print_result.h prints it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/topology.h"

namespace perftally {

// One difference. `kind` is a published name, such as "count" or "tid-reuse".
struct Finding {
  std::string kind;
  std::optional<std::string> event;
  std::optional<Tid> tid;
  std::optional<CpuLocation> die;
  std::string message;
  // The size of the difference, if it can be known: in counts, or in the unit that the message
  // names.
  std::optional<std::uint64_t> amount;
  // The difference has a known cause, so it is not a disagreement and does not fail the check.
  bool explained = false;
};

// One event's count from each source: its total, or the count of one thread or one die.
struct Comparison {
  std::string event;
  std::optional<Tid> tid;
  Comm comm;
  std::optional<CpuLocation> die;
  // The counts from the BPF maps, from read() on the kernel's counters, and from the decoded
  // samples.
  std::uint64_t bpf = 0;
  std::optional<std::uint64_t> read;
  std::optional<std::uint64_t> decoded;
  // The number of samples that BPF took, and the number in the perf ring buffer. Both are set only
  // for an event that samples.
  std::optional<std::uint64_t> bpf_samples;
  std::optional<std::uint64_t> ring_samples;
};

struct CheckResult {
  // What was checked, such as "3 events of 12 threads".
  std::string subject;
  // The engine of a live check. It is empty when a file was checked.
  std::string engine;
  // Each event's total is followed by its threads or dies.
  std::vector<Comparison> comparisons;
  std::vector<Finding> findings;
  std::vector<std::string> notes;

  // Sorts the comparisons from index `first` on by BPF's count, the largest first.
  void sort_comparisons_from(std::size_t first) {
    std::ranges::stable_sort(comparisons.begin() + static_cast<std::ptrdiff_t>(first),
                             comparisons.end(), std::greater(), &Comparison::bpf);
  }

  std::size_t disagreements() const {
    return static_cast<std::size_t>(std::ranges::count(findings, false, &Finding::explained));
  }
};

inline std::uint64_t distance(std::uint64_t a, std::uint64_t b) {
  return a > b ? a - b : b - a;
}

}  // namespace perftally
