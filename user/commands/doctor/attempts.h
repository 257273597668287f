// Tries what the commands need of the kernel, and keeps how each attempt ended.
#pragma once

#include <map>
#include <optional>

#include "base/cpu_list.h"
#include "base/error.h"
#include "host/limits.h"
#include "host/rights.h"

namespace perftally {

// A failure is empty where the attempt succeeded, or could not be made.
struct Attempts {
  Rights rights;
  CpuList cpus;
  std::map<PerfAccess, std::optional<Error>> perf_failures;
  // The most that may be counted.
  std::optional<PerfAccess> allowed;
  std::optional<Error> types_failure;
  std::optional<Error> bpf_failure;
  std::optional<Error> ring_failure;
  std::optional<Error> tracefs_failure;
  std::optional<Error> proc_failure;
  std::optional<bool> exit_hook_sees_events;
  bool sees_symbols = false;
  std::size_t ring_size = 0;
};

// All at once, since a remedy depends on what else is lacking.
Attempts attempt_everything();

}  // namespace perftally
