// The `percpu` engine: counters on every CPU, whose gains the programs charge to the running task.
#include <fmt/core.h>

#include <algorithm>

#include "engine/bpf_engine.h"
#include "host/limits.h"

namespace perftally {
namespace {

// At most a counter and a sampler for each event on each CPU.
std::size_t events_to_open(const Plan& plan) {
  const auto samplers = std::count_if(plan.events.begin(), plan.events.end(),
                                      [](const Event& event) { return event.rate.has_value(); });
  return (plan.events.size() + static_cast<std::size_t>(samplers)) * plan.target.cpus.size();
}

class PercpuEngine : public BpfEngine {
 public:
  explicit PercpuEngine(const EngineSetup& setup)
      : BpfEngine(setup, 0, events_to_open(setup.plan)) {
    for (const PlannedGroup& group : plan().groups) open_group(group);
    program().attach_hooks();
    mark_targets();
  }

 private:
  void open_group(const PlannedGroup& group) {
    const OpenMode sampling{.sample = true, .sample_type = period_bit(plan().events)};
    if (plan().may_multiplex(group)) return open_counters(group, sampling);

    // The kernel stops a group whose sampler it throttles. Software events cost no hardware
    // counter, so they sample apart from their counters, which then never stop.
    open_counters(group, {});
    for (const std::size_t event : indexes_of(group))
      if (plan().events[event].rate) open_on_cpus({&event, 1}, sampling);
  }
};

}  // namespace

std::unique_ptr<Engine> make_percpu_engine(const EngineSetup& setup) {
  for (const Event& event : setup.plan.events)
    if (event.cpumask)
      throw Unavailable(fmt::format("{} counts for a whole package", event.name),
                        "use --engine user");
  TallyProgram::require_support();
  require_descriptors(TallyProgram::kDescriptors + events_to_open(setup.plan));
  return std::make_unique<PercpuEngine>(setup);
}

}  // namespace perftally
