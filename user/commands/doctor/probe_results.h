// Probes the kernel features and privileges that perftally needs, by using each one. DoctorChecks
// turns the results into checks and fixes.
#pragma once

#include <map>
#include <optional>

#include "base/cpu_list.h"
#include "base/error.h"
#include "commands/doctor/privileges.h"
#include "host/limits.h"

namespace perftally {

// A `*_failure` member is empty if its probe succeeded or could not be run.
struct ProbeResults {
  Privileges privileges;
  CpuList cpus;
  std::map<PerfAccess, std::optional<Error>> perf_failures;
  // The widest access that perf_event_open() granted.
  std::optional<PerfAccess> allowed;
  std::optional<Error> btf_failure;
  std::optional<Error> bpf_failure;
  std::optional<Error> ring_failure;
  std::optional<Error> tracefs_failure;
  std::optional<Error> proc_failure;
  std::optional<bool> exit_tracepoint_sees_events;
  bool sees_symbols = false;
  std::size_t ring_size = 0;
};

// Runs all probes before any fix is chosen, because one fix depends on what else is missing.
ProbeResults run_probes();

}  // namespace perftally
