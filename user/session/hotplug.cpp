#include "session/hotplug.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"
#include "host/topology.h"

namespace perftally {

void Hotplug::apply_changes(const std::vector<Engine*>& engines, Topology& topology,
                            std::uint64_t elapsed_ns) {
  const CpuWatch::Changes changes = watch_.look();
  for (const Cpu cpu : changes.gone) {
    for (Engine* engine : engines) engine->follow_cpu(cpu, false);
    if (!target_.wants(cpu)) continue;
    missing_.insert(cpu);
    missed_since_snapshot_.insert(cpu);
    messages_.warn(fmt::format("CPU {} was found offline at {}, so its counts have a gap", raw(cpu),
                               format_seconds(elapsed_ns)));
  }
  if (!changes.come.empty()) topology.add_new_cpus(read_topology(sysfs_));
  for (const Cpu cpu : changes.come) resume(cpu, engines, elapsed_ns);
}

void Hotplug::resume(Cpu cpu, const std::vector<Engine*>& engines, std::uint64_t elapsed_ns) {
  const std::uint64_t began_ns = now_ns();
  if (target_.wants(cpu)) missed_since_snapshot_.insert(cpu);
  try {
    for (Engine* engine : engines) engine->follow_cpu(cpu, true);
  } catch (const Error& error) {
    for (Engine* engine : engines) engine->follow_cpu(cpu, false);
    watch_.forget(cpu);
    if (target_.wants(cpu)) missing_.insert(cpu);
    failed_since_snapshot_ |= target_.wants(cpu);
    if (failed_.insert(cpu).second)
      messages_.warn(
          fmt::format("CPU {} came online, but is not counted: {}", raw(cpu), error.what()));
    return;
  }
  if (!target_.wants(cpu)) return;
  missing_.erase(cpu);
  failed_.erase(cpu);
  messages_.warn(fmt::format("CPU {} came online, and is counted from {} on", raw(cpu),
                             format_seconds(elapsed_ns + now_ns() - began_ns)));
}

Losses Hotplug::count_gaps() {
  losses_.gaps += std::exchange(missed_since_snapshot_, missing_).size();
  // Every snapshot first retries a failed CPU, so the flag is set again for as long as the CPU
  // fails.
  if (std::exchange(failed_since_snapshot_, false))
    for (std::size_t column = 0; column < columns_; ++column)
      losses_.mark_incomplete(column, IncompleteCause::kUncountedCpu);
  return losses_;
}

}  // namespace perftally
