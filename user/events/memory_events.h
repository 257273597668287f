// The special rules of Intel's and AMD's PMUs for sampling loads and stores.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "events/event.h"
#include "host/pmu.h"

namespace perftally {

inline constexpr std::string_view kMemLoads = "mem-loads";

// AMD has no event for loads, so this returns ibs_op, which samples all instructions. Its count is
// of cycles, only loads enter the histograms, and a load that hits L1 has weight 0.
std::optional<Event> loads_by_ibs(const std::vector<Pmu>& pmus);

bool can_sample_loads(const std::vector<Pmu>& pmus);

// A bare `mem-loads` samples loads of at least this many cycles, as `perf mem` does. cpu/mem-loads/
// keeps the threshold that sysfs gives.
inline constexpr std::string_view kLoadLatencyTerm = "ldlat=30";

// Sets Event::memory for an event on one core PMU. `config_of` looks up an alias of that PMU.
void detect_memory_event(
    const std::function<std::optional<std::uint64_t>(std::string_view)>& config_of, Event& event);

// Makes the group's memory events precise. Drops their auxiliary leader if the user has already put
// it first in the group.
void prepare_memory_events(EventGroup& group);

// Whether the event stays at 0 unless it samples, as the load latency event does. `stat` then shows
// it as <not counted>.
bool needs_pebs_to_count(const Event& event);

// Rounds the period for IBS, which accepts only multiples of 16.
SampleRate rate_for_pmu(const Event& event, SampleRate rate);

}  // namespace perftally
