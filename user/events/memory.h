// What the PMUs of Intel and AMD need in order to sample loads and stores.
#pragma once

#include <functional>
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

// For an event on one core PMU. `config_of` gives the config of one of that PMU's aliases.
void recognise_memory_event(
    const std::function<std::optional<std::uint64_t>(std::string_view)>& config_of, Event& event);

// Gives the group's memory events their precise level, and no second leader if it has one already.
void prepare_memory_events(EventGroup& group);

// Whether a counter that does not sample would stay at 0, as that of the latency of loads does.
bool needs_pebs_to_count(const Event& event);

// IBS counts in sixteens, and refuses other periods.
SampleRate rate_for_pmu(const Event& event, SampleRate rate);

}  // namespace perftally
