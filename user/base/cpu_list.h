// Lists of CPUs, as users type them and as sysfs prints them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace perftally {

// Sorted, without repeats.
using CpuList = std::vector<Cpu>;

// The most that Linux can be configured for.
inline constexpr int kMaxCpus = 8192;

// "0-3,8". An empty text is an empty list.
CpuList parse_cpu_list(std::string_view text);
// "00000001,0000000f", with CPU 0 in the last digit.
CpuList parse_cpu_mask(std::string_view text);
std::string format_cpu_list(const CpuList& cpus);
CpuList intersect(const CpuList& a, const CpuList& b);
CpuList unite(const CpuList& a, const CpuList& b);
bool holds(const CpuList& cpus, Cpu cpu);

}  // namespace perftally
