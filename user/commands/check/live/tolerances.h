// The known causes for which BPF's count of a thread may differ from the kernel's, each with a
// bound on how much it can explain. compare_threads() reports what is left as a disagreement. There
// is no general margin for page faults: unless one of these causes applies, the two counts must be
// exactly equal.
#pragma once

#include "commands/check/live/compare_counts.h"

namespace perftally {

// BPF's and the kernel's count of one event, for one thread or for a set of threads.
struct CountPair {
  std::uint64_t bpf = 0;
  std::uint64_t kernel = 0;
  // How many of the threads exited.
  std::uint64_t exits = 0;
  // One of the threads was alive when the check began or ended.
  bool at_edge = false;
  // One of the threads kept running after the kernel had removed its events, as a setuid program
  // does.
  bool outlived_events = false;
  // The time from the exit to the end of the run, if one of the threads may have been the last
  // thread of its process.
  std::optional<std::uint64_t> since_exit_ns;
};

class Tolerances {
 public:
  Tolerances(const CheckInputs& inputs, const EventResult& event);

  // Returns the part of the difference that no cause explains. Some causes have a single allowance
  // for the whole run, so call this with the smallest differences first.
  std::uint64_t apply(const CountPair& pair);
  // Adds an explained finding for each cause that was used. For a clock or a hardware event, it
  // also adds a note if the allowance for timing exceeds a quarter of the kernel's count, as it
  // does when a run is short or switches often.
  void report(CheckResult& result) const;

 private:
  enum Cause {
    kMultiplexing,
    kUnattributed,
    kExit,
    kTwoCounters,
    kEdges,
    kThrottling,
    kSetuid,
    kCauses
  };

  std::uint64_t exit_allowance(const CountPair& pair) const;
  std::uint64_t counts_in(std::uint64_t ns) const;

  const CheckInputs& inputs_;
  const EventResult& event_;
  const EventReading& kernel_;
  bool is_clock_or_hardware_;
  // What is left of the allowances that all threads share.
  std::array<std::uint64_t, kCauses> shared_{};
  // How much of the differences each cause has explained so far.
  std::array<std::uint64_t, kCauses> explained_{};
  // The initial shared allowance of kTwoCounters, which covers context switches, steal time and
  // jitter.
  std::uint64_t timing_allowance_ = 0;
};

// Formats a raw count, with "ns" if the event is a clock.
std::string with_unit(const EventResult& event, std::uint64_t count);

// The finding for decoded periods that do not add up to `sum_of_last_values`, the sum of the last
// value of each counter in the samples.
Finding wrong_periods(const std::string& event, std::uint64_t decoded,
                      std::uint64_t sum_of_last_values);

}  // namespace perftally
