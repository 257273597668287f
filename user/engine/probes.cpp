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
  return try_open(make_attr(dummy_event(), mode, true), kCallingThread, kAnyCpu);
}

}  // namespace

bool can_inherit_sample_read() {
  return bool{open_on_self({.inherit = true, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID})};
}

bool can_count_lost_records() {
  return bool{open_on_self({.count_lost = true})};
}

bool exit_hook_sees_events(TallyProgram& program) {
  Fd event;
  std::thread([&] {
    event = open_on_self({});
    program.arm_exit_probe(Tid{gettid()});
  }).join();

  // A join can return before the thread has come to the hook.
  const std::uint64_t deadline = now_ns() + kNsPerSecond;
  while (program.exit_probe() == PT_EXIT_UNSEEN && now_ns() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  program.arm_exit_probe(Tid{0});
  return program.exit_probe() == PT_EXIT_WITH_EVENTS;
}

bool twins_fit(const Plan& plan) {
  // Groups take turns on a PMU that is too small, but a single group runs only if all of it fits.
  std::map<std::uint32_t, std::vector<std::size_t>> doubled;
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const Event& event = plan.events[index];
    if (!event.needs_pmu()) continue;
    const bool generic = event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_HW_CACHE;
    std::vector<std::size_t>& members =
        doubled[generic ? std::uint32_t{PERF_TYPE_RAW} : event.type];
    members.insert(members.end(), 2, index);
  }
  for (const auto& [type, members] : doubled) {
    try {
      auto group = OpenGroup::open(plan, members, {}, kCallingThread, kAnyCpu);
      if (!group) return false;
      group->enable();
      if (!group->read() || group->last_reading().front().running_ns == 0) return false;
    } catch (const Error&) {
      return false;
    }
  }
  return true;
}

}  // namespace perftally
