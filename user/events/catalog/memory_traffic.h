// perf's event names for the memory traffic of Intel servers. They are built from the sysfs aliases
// of uncore_imc, so they also work on processors that libpfm4 does not know.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "host/pmu.h"

namespace perftally {

struct TrafficName {
  std::string_view name;
  std::string_view alias;
  bool in_bytes = false;
};

inline constexpr std::array kTrafficNames{
    TrafficName{"llc_misses.mem_read", "cas_count_read", true},
    TrafficName{"llc_misses.mem_write", "cas_count_write", true},
    TrafficName{"unc_m_cas_count.rd", "cas_count_read"},
    TrafficName{"unc_m_cas_count.wr", "cas_count_write"}};

// Null for any other name.
const TrafficName* traffic_name(std::string_view name);

// Returns the aliases whose sum is the event on that PMU: one, one per subchannel, or none.
std::vector<PmuAlias> traffic_on(const Pmu& pmu, const TrafficName& name);

}  // namespace perftally
