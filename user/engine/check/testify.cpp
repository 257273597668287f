#include "engine/check/testify.h"

#include <map>

namespace perftally {
namespace {

WitnessedEvent::Kind kind_of(const Event& event) {
  using Kind = WitnessedEvent::Kind;
  if (!event.is_counted_by_kernel()) return event.is_clock() ? Kind::kClock : Kind::kHardware;
  const bool fault = event.is_software(PERF_COUNT_SW_PAGE_FAULTS) ||
                     event.is_software(PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                     event.is_software(PERF_COUNT_SW_PAGE_FAULTS_MAJ);
  return fault ? Kind::kFault : Kind::kOccurrence;
}

bool is_copy(const CheckedGroups& checked, const OpenGroup& group) {
  return group.cpu() != kAnyCpu && !checked.tellers.owns(group);
}

// A side-band event is never multiplexed. So its running time is how long the other events on its
// CPU could have run, except for the moments between their scheduling in each switch.
void testify_of_counters(const CheckedGroups& checked, Testimony& testimony) {
  std::map<std::pair<Tid, Cpu>, std::uint64_t> on_cpu_ns;
  for (const OpenGroup* group : checked.groups) {
    testimony.lost_records += group->lost_records();
    std::uint64_t& most_ns = on_cpu_ns[{group->tid(), group->cpu()}];
    if (group->is_helper()) most_ns = group->last_reading().front().running_ns;
    for (std::size_t index = 0; index < group->members().size() && !group->is_helper(); ++index) {
      const OpenGroup::Member& member = group->members()[index];
      const Tally& reading = group->last_reading()[index];
      WitnessedEvent& event = testimony.events[member.event];
      if (event.has_teller ? !checked.tellers.owns(*group) : !is_copy(checked, *group)) continue;
      testimony.counters.push_back({member.id, member.event, group->tid(), reading.count});
      if (event.has_teller) event.read += reading.count;
      event.multiplexed |= !event.has_teller &&
                           checked.plan.may_multiplex(checked.plan.group_of(member.event)) &&
                           reading.running_ns + testimony.edges_ns < most_ns - most_ns / 50;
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

void testify(const CheckedGroups& checked, Testimony& testimony) {
  const Plan& plan = checked.plan;
  testimony.of_tasks = plan.target.is_tasks();
  testimony.attached = !plan.target.is_command();
  testimony.cpus = plan.target.cpus.size();
  testimony.events = checked.events;
  const std::vector<std::uint64_t> counts = read_copies(checked);
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Event& event = plan.events[index];
    WitnessedEvent& seen = testimony.events[index];
    seen.kind = kind_of(event);
    seen.samples = event.rate.has_value();
    seen.samples_each =
        event.is_counted_by_kernel() && event.rate == SampleRate{SampleRate::Kind::kPeriod, 1};
    seen.read = seen.has_teller ? 0 : counts[index];
    seen.read_of_samplers = counts[index];
    seen.loads_only = event.memory == Memory::kLoadsAmongAll;
    seen.lacks_var3 = event.is_ibs();
  }
  testify_of_counters(checked, testimony);
}

}  // namespace perftally
