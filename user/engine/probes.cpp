#include "engine/probes.h"

#include <unistd.h>

#include <chrono>
#include <map>
#include <thread>

#include "base/clock.h"
#include "perf/group.h"

namespace perftally {
namespace {

Fd open_on_self(const OpenMode& mode) {
  return try_open(dummy_attr(mode), kCallingThread, kAnyCpu);
}

}  // namespace

bool can_inherit_sample_read() {
  return bool{open_on_self({.inherit = true, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID})};
}

bool can_count_lost_records() {
  return bool{open_on_self({.count_lost = true})};
}

bool exit_tracepoint_sees_events(TallyProgram& program) {
  Fd event;
  std::thread([&] {
    event = open_on_self({});
    program.arm_exit_probe(Tid{gettid()});
  }).join();

  // A join can return before the thread has reached the tracepoint.
  const std::uint64_t deadline = now_ns() + kNsPerSecond;
  while (program.exit_probe() == PT_EXIT_UNSEEN && now_ns() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  program.arm_exit_probe(Tid{0});
  return program.exit_probe() == PT_EXIT_WITH_EVENTS;
}

bool percpu_counters_fit(const Plan& plan) {
  // The kernel multiplexes groups on a PMU that is too small, but one group runs only if it all
  // fits.
  std::map<std::string_view, std::vector<EventPart>> doubled;
  for (const Event& event : plan.events)
    for (const PmuPart& part : event.parts)
      if (event.needs_pmu())
        doubled[part.pmu].insert(doubled[part.pmu].end(), 2, {0, &event, &part});

  for (const auto& [pmu, members] : doubled) {
    try {
      auto group = OpenGroup::open(members, {}, kCallingThread, kAnyCpu);
      if (!group) return false;
      // This thread may run on another core type, so rely on the kernel's validation of the group.
      if (members.front().part->cpus) continue;
      group->enable();
      if (!group->read() || group->last_reading().front().running_ns == 0) return false;
    } catch (const Error&) {
      return false;
    }
  }
  return true;
}

}  // namespace perftally
