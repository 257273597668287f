// The known causes for which BPF's count of a thread may differ from the kernel's, with the most
// that each can explain.
#pragma once

#include "commands/check/live/evidence.h"

namespace perftally {

// Some threads' count of one event, from both sides.
struct CountPair {
  std::uint64_t bpf = 0;
  std::uint64_t kernel = 0;
  // How many of them exited, and whether one ran as the check began or ended.
  std::uint64_t exits = 0;
  bool at_edge = false;
  // One ran on after the kernel had ended its events.
  bool outlived_events = false;
  // If one may have been the last of its process: from its exit to the end of the run.
  std::optional<std::uint64_t> afterlife_ns;
};

class Excuses {
 public:
  Excuses(const Evidence& evidence, const EventResult& event);

  // Returns the part of the difference that no cause explains. Some causes have one allowance for
  // the whole run, so the smallest differences should come first.
  std::uint64_t apply(const CountPair& pair);
  // Says what each cause has explained.
  void report(Verdict& verdict) const;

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

  const Evidence& evidence_;
  const EventResult& event_;
  const WitnessedEvent& kernel_;
  bool is_timed_;
  // What is left of the allowances that all threads share.
  std::array<std::uint64_t, kCauses> shared_{};
  std::array<std::uint64_t, kCauses> explained_{};
  std::uint64_t timing_allowance_ = 0;
};

// A raw count, which has a unit only for a clock.
std::string with_unit(const EventResult& event, std::uint64_t count);

// For decoded periods that do not add up to the last values in their samples.
Finding wrong_periods(const std::string& event, std::uint64_t decoded, std::uint64_t reached);

}  // namespace perftally
