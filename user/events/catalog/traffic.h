// perf's names for the memory traffic of Intel's servers. They follow the kernel's own description
// of the memory controllers, which reaches further than libpfm's tables.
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

// What adds up to the event on that PMU: one counter, one for each subchannel, or nothing.
std::vector<PmuAlias> traffic_on(const Pmu& pmu, const TrafficName& name);

}  // namespace perftally
