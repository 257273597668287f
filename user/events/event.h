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

  bool operator==(const Modifiers&) const = default;
  bool names_a_mode() const { return user || kernel || hypervisor; }
};

inline constexpr unsigned kMostPrecise = 3;

// An event as one PMU knows it.
struct PmuPart {
  std::string pmu;
  std::uint32_t type = 0;
  std::array<std::uint64_t, 3> config{};
  // Set if it can be opened only there: an uncore PMU's cpumask, or one kind of core.
  std::optional<CpuList> cpus;
  // `cpus` is a cpumask, whose CPUs each count for others too.
  bool is_box = false;
  // Of an event of the same PMU that must lead its group while it samples.
  std::optional<std::uint64_t> leader_config;

  bool operator==(const PmuPart&) const = default;
  CpuList cpus_among(const CpuList& wanted) const {
    if (!cpus) return wanted;
    return is_box ? *cpus : intersect(*cpus, wanted);
  }
  PmuPart leader() const { return {pmu, type, {leader_config.value()}, cpus}; }
};

// Events that sample memory accesses.
enum class Memory { kNone, kPrecise, kLoadsAmongAll };

// Times that perftally takes itself, with no counter.
enum class Tool { kNone, kDuration, kUserTime, kSystemTime };

struct Event {
  // What the user typed, or the value of a name= term.
  std::string name;
  // The name begins with that of a PMU, and a slash.
  bool names_pmu = false;
  // What adds up to the event: one part, one for each box, or one for each kind of core.
  std::vector<PmuPart> parts;
  Modifiers modifiers;
  std::string unit;
  double scale = 1;
  // From a period= or freq= term. In a plan, set for exactly the events that sample.
  std::optional<SampleRate> rate;
  // It belongs to a core, die or package, and so to no task.
  bool uncore = false;
  // See PmuAlias.
  bool per_package = false;
  bool snapshot = false;
  Memory memory = Memory::kNone;
  // In a plan: the weights of its samples are kept.
  bool weighed = false;
  // Its PMU counts whole CPUs only, though BPF can still split that among tasks.
  bool refuses_tasks = false;
  // A tracepoint that the kernel also delivers to the task that it is about, such as the one being
  // woken, if that task has the event open on this very CPU.
  bool reaches_other_task = false;
  Tool tool = Tool::kNone;
  // These two are as in EventTraits.
  std::string kind;
  std::vector<std::string> inputs;
  // The user did not name it, so its lack needs no warning.
  bool is_optional = false;
  // For a tracepoint: which of its hits count, in the kernel's language of filters.
  std::string filter;

  std::uint32_t type() const { return parts.front().type; }
  bool is_bound_to_cpus() const { return parts.front().cpus.has_value(); }
  bool is_tool() const { return tool != Tool::kNone; }
  bool is_ibs() const { return parts.front().pmu.starts_with("ibs_"); }
  bool counts_only_when_sampled() const { return memory != Memory::kNone || is_ibs(); }
  // The part for that kind of core, or else the first.
  const PmuPart& part_on(Cpu cpu) const;
  CpuList cpus_among(const CpuList& cpus) const;

  bool is_software(std::uint64_t which) const;
  bool is_clock() const;
  // On one CPU, at most. 0 if it is not sampled.
  std::uint64_t samples_per_second() const;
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
