// What a perf.data file says of its events and its machine, apart from the records in time.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/cpu_list.h"
#include "model/numbering.h"
#include "model/records/records.h"

namespace perftally {

inline constexpr std::size_t kMostFileEvents = 16384;
inline constexpr std::size_t kMostFileCounters = std::size_t{1} << 24U;

struct FileEvent {
  // In this machine's byte order. What the file's version lacks is 0.
  perf_event_attr attr{};
  // Never empty: an event that the file gives no id gets a made-up one.
  std::vector<EventId> ids;
  // Empty unless the file holds them.
  std::string name;
  std::string unit;
  double scale = 1;
  // Set if it was opened on CPUs of its own.
  std::optional<CpuList> cpus;

  bool has(std::uint64_t fields) const { return (attr.sample_type & fields) != 0; }
  // The three flags of the period rule, which are all that perf goes by.
  bool asks_for_thread_series() const {
    return attr.inherit && has(PERF_SAMPLE_READ) && has(PERF_SAMPLE_TID);
  }
  bool is_clock() const;
  // It takes one of a PMU's counters, and so may have to wait for one.
  bool needs_pmu() const;
  // It is there for the records of births, names and exits.
  bool is_dummy() const;
  // perf works it out by itself, as it does duration_time, and writes no value of it.
  bool is_tool() const;
  bool is_off_cpu() const {
    return attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
           name == "offcpu-time";
  }
  // It samples at a frequency, and its samples do not say what each stands for.
  bool lacks_periods() const;
};

// One opened event.
struct FileCounter {
  // The index of its event, and its own among that event's ids.
  std::uint32_t event = 0;
  std::uint32_t position = 0;
  Cpu cpu = kAnyCpu;
  // kAnyTask if it counted a whole CPU. Empty if the file does not say.
  std::optional<Tid> tid;
};

// How `perf stat record` ran.
struct StatSetup {
  // The number of perf's mode of aggregation.
  std::uint64_t aggregation = 0;
  std::uint64_t interval_ms = 0;
};

struct FileFacts {
  // Set before the reading, to have `machine`, mappings and stacks read too.
  bool with_code = false;
  RecordedMachine machine;

  // In a pipe, events are declared among the records, so these two grow.
  std::vector<FileEvent> events;
  std::unordered_map<EventId, FileCounter> counters;

  // "system:event", by a tracepoint's config.
  std::map<std::uint64_t, std::string> tracepoints;
  std::vector<std::string> command_line;
  // Empty if the file does not describe its machine.
  std::vector<CpuFacts> places;
  std::map<Cpu, Node> nodes;
  std::uint32_t possible_cpus = 0;
  std::optional<StatSetup> stat;
  // The target of `perf stat record`.
  CpuList cpus;
  std::vector<std::pair<Tid, Comm>> threads;

  void add_event(const perf_event_attr& attr, const std::vector<EventId>& ids);
  // What `perf script` calls the event.
  std::string name_of(const FileEvent& event) const;
  bool any_event_has(std::uint64_t fields) const;
  bool has_off_cpu() const;
  bool has_callers() const {
    return any_event_has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) || has_off_cpu();
  }
  // Null unless the event of that index has no samples of its own, and another's read it.
  const FileEvent* sampling_leader(std::size_t index) const;
  // Null if the file does not declare the id.
  const FileCounter* find(EventId id) const;
  // Whether the counter's values are running totals of each thread, and not one for all.
  bool has_thread_series(const FileCounter& counter) const;
  Topology topology() const;
};

}  // namespace perftally
