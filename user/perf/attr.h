// Builds a perf_event_attr for a planned event, calls perf_event_open(2), and explains its errors.
#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "base/error.h"
#include "base/fd.h"
#include "events/plan.h"

namespace perftally {

// How an engine wants an event opened.
struct OpenMode {
  bool inherit = false;
  bool enable_on_exec = false;
  // Whether the events that have a sample rate are opened for sampling.
  bool sample = false;
  // An exception to `sample`: clocks only count, because the engine opens separate copies of them
  // for sampling.
  bool skip_clock_sampling = false;
  std::uint64_t sample_type = 0;
  // For PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER, which replace a callchain's user half.
  std::uint64_t user_registers = 0;
  std::uint32_t stack_bytes = 0;
  // A BPF program that collects stacks will be attached.
  bool bpf_collects_stacks = false;
  // Adds PERF_SAMPLE_PERIOD to `sample_type` for the events that sample at a frequency. The samples
  // of different events may then have different layouts.
  bool layouts_may_differ = false;
  // False if the totals come from another copy of the events.
  bool counts = true;
  // PERF_FORMAT_LOST: read() also reports how many records the full ring buffer dropped.
  bool count_lost = false;
  // inherit_stat: an inherited copy writes a PERF_RECORD_READ when its thread exits.
  bool read_at_exit = false;
  // If set, records have CLOCK_MONOTONIC times, and the reader wakes once this many bytes wait.
  std::optional<std::uint32_t> ring_wakeup_bytes;

  bool samples(const Event& event) const {
    return sample && event.rate && !(skip_clock_sampling && event.is_clock());
  }
};

// Builds the attributes of the event on one of its PMUs. `part` is the element of Event::parts that
// holds the type and config for that PMU. Every event is read as a group, with ids and both times.
// A leader starts disabled.
perf_event_attr make_attr(const Event& event, const PmuPart& part, const OpenMode& mode,
                          bool leader);
// The same, for the first of the event's PMUs.
perf_event_attr make_attr(const Event& event, const OpenMode& mode, bool leader);

// Returns an event that counts nothing, and needs the fewest privileges.
Event dummy_event();
// Returns the attributes of a dummy_event() that leads its own group.
perf_event_attr dummy_attr(const OpenMode& mode = {});
// Returns a cpu-clock, which has a sample period unless `period_ns` is 0.
Event clock_event(std::uint64_t period_ns = 0);

// Calls perf_event_open. The result is empty, with errno set, if the kernel refuses.
Fd try_open(perf_event_attr attr, Tid tid, Cpu cpu, int leader = -1);

// Whether errno `code` means that the machine lacks the event.
bool is_unsupported_errno(int code);

// Says why the kernel refused the event, and what to do.
Error open_error(const Event& event, const perf_event_attr& attr, Tid tid, Cpu cpu, int code);

// Returns the sample_type bits that every engine requests: period, weight and data source.
std::uint64_t sample_fields(const Plan& plan);

}  // namespace perftally
