// What the PMUs of Intel and AMD need in order to sample loads and stores.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "events/event.h"
#include "host/pmu.h"

namespace perftally {

inline constexpr std::string_view kMemLoads = "mem-loads";

// AMD has no event for loads. Its ibs_op samples every kind of instruction instead.
std::optional<Event> loads_by_ibs(const std::vector<Pmu>& pmus);

bool can_sample_loads(const std::vector<Pmu>& pmus);

// The least latency of a load that a bare `mem-loads` samples, in cycles, as with `perf mem`.
inline constexpr std::string_view kLoadLatencyTerm = "ldlat=30";

// Whether the alias is one of a core PMU's sampled loads or stores.
bool is_memory_alias(const Pmu& pmu, std::string_view alias);

// The alias of the event that must lead the group of this one, if the PMU has such a rule.
std::optional<std::string_view> leader_alias(const Pmu& pmu, std::string_view alias);

// Gives the group's memory events their precise level, and no second leader if it has one already.
void prepare_memory_events(EventGroup& group);

// IBS counts in sixteens, and refuses other periods.
SampleRate rate_for_pmu(const Event& event, SampleRate rate);

}  // namespace perftally
