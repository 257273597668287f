#include "engine/engine.h"

#include "base/error.h"
#include "engine/uncore/die_sums.h"
#include "host/limits.h"
#include "perf/cpu_watch.h"

namespace perftally {

void require_fds(const Plan& plan, std::size_t descriptors, bool counts_cpus) {
  if (!plan.uncore.empty())
    descriptors += UncoreCounters::descriptors(plan) + DieSums::descriptors(plan);
  if (counts_cpus || !plan.uncore.empty()) descriptors += CpuWatch::descriptors(plan);
  // The ring buffers, side-band events and timer of a SidebandReader.
  if (plan.stacks.is_wanted()) descriptors += 2 * plan.online_cpus.size() + 1;
  require_fds(descriptors);
}

void refuse_or_warn(const EngineSetup& setup, const std::string& problem, const std::string& fix) {
  if (!setup.last_resort) throw Unavailable(problem, fix);
  setup.messages.warn(problem + "; " + fix);
}

}  // namespace perftally
