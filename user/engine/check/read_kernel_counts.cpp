#include "engine/check/read_kernel_counts.h"

#include <map>

namespace perftally {
namespace {

EventReading::Kind kind_of(const Event& event) {
  using Kind = EventReading::Kind;
  if (!event.is_counted_by_kernel()) return event.is_clock() ? Kind::kClock : Kind::kHardware;
  const bool fault = event.is_software(PERF_COUNT_SW_PAGE_FAULTS) ||
                     event.is_software(PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                     event.is_software(PERF_COUNT_SW_PAGE_FAULTS_MAJ);
  return fault ? Kind::kFault : Kind::kOccurrence;
}

bool is_copy(const CheckedGroups& checked, const OpenGroup& group) {
  return group.cpu() != kAnyCpu && !checked.exit_counters.owns(group);
}

// A side-band event is never multiplexed. So its running time is how long the other events on its
// CPU could have run, except for the moments between their scheduling in each switch.
void read_counter_values(const CheckedGroups& checked, KernelCounts& kernel_counts) {
  std::map<std::pair<Tid, Cpu>, std::uint64_t> on_cpu_ns;
  for (const OpenGroup* group : checked.groups) {
    kernel_counts.lost_records += group->lost_records();
    std::uint64_t& most_ns = on_cpu_ns[{group->tid(), group->cpu()}];
    if (group->is_helper()) most_ns = group->last_reading().front().running_ns;
    for (std::size_t index = 0; index < group->members().size() && !group->is_helper(); ++index) {
      const OpenGroup::Member& member = group->members()[index];
      const Tally& reading = group->last_reading()[index];
      EventReading& event = kernel_counts.events[member.event];
      if (event.has_exit_counter ? !checked.exit_counters.owns(*group) : !is_copy(checked, *group))
        continue;
      kernel_counts.counters.push_back({member.id, member.event, group->tid(), reading.count});
      if (event.has_exit_counter) event.read += reading.count;
      event.multiplexed |=
          !event.has_exit_counter &&
          checked.plan.may_multiplex(checked.plan.group_of(member.event)) &&
          reading.running_ns + kernel_counts.start_stop_ns < most_ns - most_ns / 50;
    }
  }
}

}  // namespace

std::vector<std::uint64_t> read_copies(const CheckedGroups& checked) {
  std::vector<std::uint64_t> counts(checked.plan.events.size());
  for (OpenGroup* group : checked.groups) {
    if (!group->read())
      throw Error("read() failed on an event, so the two sides cannot be compared",
                  "leave out :D, or use fewer events");
    if (group->is_helper() || !is_copy(checked, *group)) continue;
    for (std::size_t member = 0; member < group->members().size(); ++member)
      counts[group->members()[member].event] += group->last_reading()[member].count;
  }
  return counts;
}

void read_kernel_counts(const CheckedGroups& checked, KernelCounts& kernel_counts) {
  const Plan& plan = checked.plan;
  kernel_counts.per_task = plan.target.is_tasks();
  kernel_counts.attached = !plan.target.is_command();
  kernel_counts.cpus = plan.target.cpus.size();
  kernel_counts.events = checked.events;
  const std::vector<std::uint64_t> counts = read_copies(checked);
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Event& event = plan.events[index];
    EventReading& seen = kernel_counts.events[index];
    seen.kind = kind_of(event);
    seen.samples = event.rate.has_value();
    seen.samples_each =
        event.is_counted_by_kernel() && event.rate == SampleRate{SampleRate::Kind::kPeriod, 1};
    seen.read = seen.has_exit_counter ? 0 : counts[index];
    seen.read_of_samplers = counts[index];
    seen.loads_only = event.memory == Memory::kIbsLoads;
    seen.lacks_var3 = event.is_ibs();
  }
  read_counter_values(checked, kernel_counts);
}

}  // namespace perftally
