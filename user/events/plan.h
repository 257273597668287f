// What a run is asked to do, and the checked plan of what it opens. Both are plain values.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "events/event.h"
#include "events/target.h"
#include "model/keys.h"
#include "model/profile/stack_table.h"
#include "perftally/weights.h"

namespace perftally {

enum class EngineKind { kInherit, kPercpu, kUser };
inline constexpr std::array<std::string_view, 3> kEngineNames{"inherit", "percpu", "user"};

inline std::string_view engine_name(EngineKind engine) {
  return kEngineNames.at(static_cast<std::size_t>(engine));
}

inline constexpr std::uint32_t kDefaultMaxThreads = 32768;
inline constexpr std::uint32_t kMostThreads = 1U << 20U;
// Of each scope. BPF and samples take fewer of those that tasks cause.
inline constexpr std::size_t kMostEvents = 4096;
inline constexpr std::uint64_t kDefaultFrequency = 999;

inline constexpr std::uint32_t kDefaultStackCopy = 8192;
// A record's size is 16 bits.
inline constexpr std::uint32_t kLargestStackCopy = 65528;

// What is kept of where each sample fell.
struct StackPlan {
  enum class Kind { kNothing, kPlace, kFramePointers, kDwarf };

  Kind kind = Kind::kNothing;
  // For kDwarf: how much of the thread's stack each sample carries.
  std::uint32_t copy_bytes = kDefaultStackCopy;
  std::uint32_t max_stacks = kDefaultMaxStacks;
  Naming naming;

  bool is_wanted() const { return kind != Kind::kNothing; }
  bool has_callers() const { return kind == Kind::kFramePointers || kind == Kind::kDwarf; }
};

struct Request {
  enum class Modes { kAsTyped, kAllUser, kAllKernel };

  // Lists in perf's syntax. None stands for the default events, if those are wanted.
  std::vector<std::string> events;
  bool wants_defaults = true;
  // More lists, of events that the machine may lack without a warning.
  std::vector<std::string> optional_events;
  // The events that formulas name. Each that is not among those above is counted too.
  std::vector<std::string> inputs;
  // By the index of a list in `events`: the filter of its last event.
  std::map<std::size_t, std::string> filters;
  Modes modes = Modes::kAsTyped;
  Target target;
  // With stacks, they need a task and no code: see Keys::for_stacks().
  Keys keys;
  bool sampling = false;
  StackPlan stacks;
  // For the events without a rate of their own.
  std::optional<SampleRate> rate;
  // Keep the weights of hardware samples, and with the second also their memory levels.
  bool weights = false;
  bool data_sources = false;
  // Add up the PMUs that one name stands for.
  bool merge = true;
  // Empty to choose by probing.
  std::optional<EngineKind> engine;
  std::uint32_t max_threads = kDefaultMaxThreads;
  std::string sysfs = "/sys";
  // See RunInfo.
  std::string subject;
  // Snapshots mark short regions, so plain totals come from read() even where BPF may be loaded.
  bool needs_cheap_snapshots = false;

  bool wants_weights() const { return weights || data_sources || keys.mem; }
};

// A run of neighbours in Plan::events, led by the first.
struct PlannedGroup {
  std::size_t first = 0;
  std::size_t size = 0;
  bool leader_samples = false;
  // The kernel is likely to throttle the group's sampling, which would stop its counting too, or
  // hands it to IBS, which only estimates. Its counts then come from a copy that does not sample.
  bool counts_apart = false;
  // Its PMU could hold such a copy.
  bool has_room = true;

  std::size_t end() const { return first + size; }
};

struct Plan {
  // Those that tasks cause.
  std::vector<Event> events;
  std::vector<PlannedGroup> groups;
  // The others. In results, their columns follow those of `events`.
  std::vector<Event> uncore;
  std::vector<PlannedGroup> uncore_groups;
  // Their columns come last.
  std::vector<Event> tools;
  Target target;
  CpuList online_cpus;
  Keys keys;
  bool sampling = false;
  StackPlan stacks;
  pt_weight_layout weight_layout = PT_NO_WEIGHT;
  bool data_sources = false;
  std::uint32_t max_threads = kDefaultMaxThreads;
  std::string sysfs;
  // See Request.
  bool needs_cheap_snapshots = false;

  bool needs_cgroups() const { return keys.cgroup || target.cgroups.any(); }
  std::size_t columns() const { return events.size() + uncore.size() + tools.size(); }
  const PlannedGroup& group_of(std::size_t event) const;
  // Whether the group may be off its PMU for a part of the time.
  bool may_multiplex(const PlannedGroup& group) const;
  // The CPUs of the target on which the group can count.
  CpuList cpus_of(const PlannedGroup& group) const;
  // Whether it holds an event of a hybrid CPU, which is opened CPU by CPU.
  bool is_bound_to_cpus(const PlannedGroup& group) const;

  bool has_any(const PlannedGroup& group, const std::function<bool(const Event&)>& test) const;
  // An idle CPU has no ticks, so there the kernel throttles a clock at any rate, and for long.
  bool samples_clock(const PlannedGroup& group) const;
  // Whether each CPU's counter of the event is scaled by its own times. Otherwise a task's counts
  // are one series, wherever it runs.
  bool scales_by_cpu(std::size_t event) const {
    return !target.is_tasks() || events[event].is_bound_to_cpus();
  }

  // Whether the event has no samples of its own, and goes to the stacks of its leader's.
  bool is_charged_to_leader(std::size_t event) const;
  // Whether a stack gets all that its thread counted of the event since the last sample, and not
  // the sample's period.
  bool stacks_take_gains(std::size_t event) const;

  // Follows a CPU that went offline or came online, and reads the PMUs' lists of CPUs again.
  void set_online(Cpu cpu, bool online);
};

// The request's target, with its CPUs listed and checked.
Target planned_target(const Request& request);

// `groups` are those of the requested events that this machine can count.
Plan make_plan(const Request& request, const std::vector<EventGroup>& groups);

}  // namespace perftally
