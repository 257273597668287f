// Lists of CPUs, as users type them and as sysfs prints them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace perftally {

// Sorted, without duplicates.
using CpuList = std::vector<Cpu>;

// The largest NR_CPUS that Linux can be configured with.
inline constexpr int kMaxCpus = 8192;

// Parses a list such as "0-3,8". An empty text is an empty list.
CpuList parse_cpu_list(std::string_view text);
// Parses a mask such as "00000001,0000000f", where CPU 0 is in the last digit.
CpuList parse_cpu_mask(std::string_view text);
std::string format_cpu_list(const CpuList& cpus);
CpuList intersect(const CpuList& a, const CpuList& b);
CpuList unite(const CpuList& a, const CpuList& b);
bool holds(const CpuList& cpus, Cpu cpu);

}  // namespace perftally
