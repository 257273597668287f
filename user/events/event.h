// An event with its name looked up: all that perf_event_open needs to know of it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/cpus.h"

namespace perftally {

// How often an event is sampled: every `value` counts, or `value` times a second.
struct SampleRate {
  enum class Kind { kPeriod, kFrequency };
  Kind kind = Kind::kFrequency;
  std::uint64_t value = 0;
  bool operator==(const SampleRate&) const = default;
};

struct Modifiers {
  // If none of the three is set, all are counted.
  bool user = false;
  bool kernel = false;
  bool hypervisor = false;
  // Likewise for these two.
  bool guest = false;
  bool host = false;
  bool non_idle = false;
  bool pinned = false;
  bool exclusive = false;
  bool weak = false;
  bool sample_read = false;
  bool most_precise = false;
  unsigned precise = 0;

  bool names_a_mode() const { return user || kernel || hypervisor; }
};

struct Event {
  // What the user typed, or the value of a name= term.
  std::string name;
  std::uint32_t type = 0;
  std::array<std::uint64_t, 3> config{};
  Modifiers modifiers;
  std::string unit;
  double scale = 1;
  // From a period= or freq= term. In a plan, set for exactly the events that sample.
  std::optional<SampleRate> rate;
  // Set for an event that belongs to a package or die: the only CPUs on which to open it.
  std::optional<CpuList> cpumask;
  // A tracepoint that the kernel also delivers to the task that it is about, such as the one being
  // woken, if that task has the event open on this very CPU.
  bool reaches_other_task = false;

  bool is_software(std::uint64_t which) const;
  bool is_clock() const;
  bool is_tracepoint() const;
  // The kernel adds to its count as things happen, with no PMU to ask.
  bool is_counted_by_kernel() const;
  // It may have to wait for a counter of a PMU.
  bool needs_pmu() const { return !is_clock() && !is_counted_by_kernel(); }
  // It happens inside the scheduler, so user mode never sees one.
  bool is_kernel_only() const;
};

struct EventGroup {
  std::vector<Event> events;
  // ":S": only the leader samples, and each of its samples reads the whole group.
  bool leader_samples = false;
};

}  // namespace perftally
