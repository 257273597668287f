// Which of the machine's CPUs serve counts, and why it leaves the others out.
#pragma once

#include <string>

#include "commands/serve/prometheus/prometheus.h"
#include "events/target.h"

namespace perftally {

// Each present CPU is in one of the lists.
struct CpuCoverage {
  CpuList covered;
  CpuList isolated;
  // -C does not name them.
  CpuList not_selected;
  // Or back online, but their counters could not be opened.
  CpuList offline;
};

// As of now, for a planned target. `missing` are the CPUs that its session has lost.
CpuCoverage read_cpu_coverage(const Target& target, const std::string& sysfs,
                              const CpuList& missing = {});

// "all CPUs (0-7)", or "CPUs 0-5, without 6-7 (isolated)".
std::string describe_coverage(const CpuCoverage& coverage);

void write_cpu_coverage(const CpuCoverage& coverage, Exposition& out);

}  // namespace perftally
