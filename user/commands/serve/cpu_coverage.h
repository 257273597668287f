// Which of the machine's CPUs `serve` counts, and why it leaves the others out. This appears in its
// log, its metrics and its profiles.
#pragma once

#include <string>

#include "commands/serve/prometheus/exposition.h"
#include "events/target.h"

namespace perftally {

// Each present CPU is in one of the lists.
struct CpuCoverage {
  CpuList covered;
  CpuList isolated;
  // The CPUs that -C leaves out.
  CpuList not_selected;
  // This includes CPUs that are back online but whose counters could not be opened.
  CpuList offline;
};

// Reads the current state of the CPUs for a planned target. `missing` lists the CPUs on which its
// session has no counters.
CpuCoverage read_cpu_coverage(const Target& target, const std::string& sysfs,
                              const CpuList& missing = {});

// "all CPUs (0-7)", or "CPUs 0-5, without 6-7 (isolated)".
std::string describe_coverage(const CpuCoverage& coverage);

void write_cpu_coverage(const CpuCoverage& coverage, Exposition& out);

}  // namespace perftally
