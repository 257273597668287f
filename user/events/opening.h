// One event on one PMU, as a dry run describes it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/cpu_list.h"

namespace perftally {

struct Opening {
  std::string event;
  std::string pmu;
  std::uint32_t type = 0;
  std::array<std::uint64_t, 3> config{};
  CpuList cpus;
  // It counts the target's tasks, and not all that happens.
  bool of_tasks = false;
  std::string unit;
  double scale = 1;
  bool per_package = false;
  bool snapshot = false;
  std::optional<std::uint64_t> period;
  std::optional<std::uint64_t> frequency;
  // The highest level that will be tried.
  unsigned precise = 0;
};

}  // namespace perftally
