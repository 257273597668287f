// What `check` compared, and what it found.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/topology.h"

namespace perftally {

struct Finding {
  std::string kind;
  std::optional<std::string> event;
  std::optional<Tid> tid;
  std::optional<Place> die;
  std::string message;
  // The size of the difference, in counts or in what the message names, if it can be known.
  std::optional<std::uint64_t> amount;
  // It has a known cause, and is no disagreement.
  bool explained = false;
};

// One event from each side: in all, or for one thread or die.
struct Comparison {
  std::string event;
  std::optional<Tid> tid;
  Comm comm;
  std::optional<Place> die;
  std::uint64_t bpf = 0;
  std::optional<std::uint64_t> read;
  std::optional<std::uint64_t> decoded;
  // For an event that samples.
  std::optional<std::uint64_t> bpf_samples;
  std::optional<std::uint64_t> ring_samples;
};

struct Verdict {
  // What was checked, such as "3 events of 12 threads".
  std::string subject;
  // Empty for a file.
  std::string engine;
  // Each event's total is followed by its threads or dies.
  std::vector<Comparison> comparisons;
  std::vector<Finding> findings;
  std::vector<std::string> notes;

  std::size_t disagreements() const {
    return static_cast<std::size_t>(std::count_if(
        findings.begin(), findings.end(), [](const Finding& found) { return !found.explained; }));
  }
};

inline std::uint64_t distance(std::uint64_t a, std::uint64_t b) {
  return a > b ? a - b : b - a;
}

}  // namespace perftally
