// One planned perf_event_open call, as --dry-run prints it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/cpu_list.h"

namespace perftally {

struct PlannedOpen {
  std::string event;
  std::string pmu;
  std::uint32_t type = 0;
  std::array<std::uint64_t, 3> config{};
  CpuList cpus;
  // The event counts only the target's tasks, and not whole CPUs.
  bool per_task = false;
  std::string unit;
  double scale = 1;
  bool per_package = false;
  bool snapshot = false;
  std::optional<std::uint64_t> period;
  std::optional<std::uint64_t> frequency;
  // The highest precise_ip that will be tried.
  unsigned precise = 0;
};

}  // namespace perftally
