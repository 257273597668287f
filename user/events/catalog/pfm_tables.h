// Identifies the processor that a sysfs tree describes, and selects libpfm4's tables for it.
#pragma once

#include <string>
#include <vector>

#include "events/catalog/pfm.h"
#include "host/pmu.h"

namespace perftally {

struct MatchingPfmTable {
  const PfmTable* table = nullptr;
  // The uncore PMU instance, such as "uncore_cbox_3". Empty for the core PMU.
  std::string pmu;
};

// The core table comes first. Throws if there is none. libpfm4's own detection is used only if
// `sysfs` is this host's, and LIBPFM_FORCE_PMU overrides both.
std::vector<MatchingPfmTable> matching_pfm_tables(const std::string& sysfs,
                                                  const std::vector<Pmu>& pmus);

}  // namespace perftally
