// Builds the attributes of perf_event_open, and makes the call.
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
  // Whether events with a rate sample at it.
  bool sample = false;
  // Clocks only count all the same, since other copies sample them.
  bool samples_no_clock = false;
  std::uint64_t sample_type = 0;
  // For PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER, which replace a callchain's user half.
  std::uint64_t user_registers = 0;
  std::uint32_t stack_bytes = 0;
  // A BPF program that collects stacks will be attached.
  bool program_takes_stacks = false;
  // An event that samples at a frequency gets PERF_SAMPLE_PERIOD, even if the others must not.
  bool layouts_may_differ = false;
  // False if the totals come from another copy of the events.
  bool counts = true;
  // read() also says how many records found no room in the ring.
  bool count_lost = false;
  // An inherited copy writes its count to the ring as its thread exits.
  bool tell_exits = false;
  // Records carry CLOCK_MONOTONIC times, and wake a reader once this many bytes wait.
  std::optional<std::uint32_t> ring_wakeup_bytes;

  bool samples(const Event& event) const {
    return sample && event.rate && !(samples_no_clock && event.is_clock());
  }
};

// Every event is read as a group, with ids and both times. A leader starts disabled.
perf_event_attr make_attr(const Event& event, const PmuPart& part, const OpenMode& mode,
                          bool leader);
// With the event's first part.
perf_event_attr make_attr(const Event& event, const OpenMode& mode, bool leader);

// An event that counts nothing, and needs the fewest rights.
Event dummy_event();
Event clock_event();

// An empty descriptor, with errno set, if the kernel refuses.
Fd try_open(perf_event_attr attr, Tid tid, Cpu cpu, int leader = -1);

// Whether errno `code` means that the machine lacks the event.
bool means_unsupported(int code);

// Says why the kernel refused the event, and what to do.
Error open_error(const Event& event, const perf_event_attr& attr, Tid tid, Cpu cpu, int code);

// The fields of a sample that every engine asks for: the period, the weight and the data source.
std::uint64_t sample_fields(const Plan& plan);

}  // namespace perftally
