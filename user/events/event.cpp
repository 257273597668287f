#include "events/event.h"

#include <linux/perf_event.h>

#include "base/clock.h"

namespace perftally {

bool Event::is_software(std::uint64_t which) const {
  return type() == PERF_TYPE_SOFTWARE && parts.front().config[0] == which;
}

std::uint64_t Event::samples_per_second() const {
  // Roughly the highest rate at which one core can count any event.
  constexpr std::uint64_t kMaxEventsPerSecond = 16 * kNsPerSecond;
  if (!rate) return 0;
  if (rate->kind == SampleRate::Kind::kFrequency) return rate->value;
  return (is_clock() ? kNsPerSecond : kMaxEventsPerSecond) / rate->value;
}

bool Event::is_clock() const {
  return is_software(PERF_COUNT_SW_CPU_CLOCK) || is_software(PERF_COUNT_SW_TASK_CLOCK);
}

bool Event::is_tracepoint() const {
  return type() == PERF_TYPE_TRACEPOINT;
}

bool Event::is_counted_by_kernel() const {
  return is_tracepoint() || (type() == PERF_TYPE_SOFTWARE && !is_clock());
}

bool Event::is_kernel_only() const {
  return is_software(PERF_COUNT_SW_CONTEXT_SWITCHES) || is_software(PERF_COUNT_SW_CPU_MIGRATIONS) ||
         is_software(PERF_COUNT_SW_CGROUP_SWITCHES);
}

const PmuPart& Event::part_on(Cpu cpu) const {
  for (const PmuPart& part : parts)
    if (part.cpus && holds(*part.cpus, cpu)) return part;
  return parts.front();
}

CpuList Event::cpus_among(const CpuList& cpus) const {
  CpuList reached;
  for (const PmuPart& part : parts) reached = unite(reached, part.cpus_among(cpus));
  return reached;
}

}  // namespace perftally
