// Which of libpfm's tables fit the machine that a sysfs tree describes.
#pragma once

#include <string>
#include <vector>

#include "events/catalog/pfm.h"
#include "host/pmu.h"

namespace perftally {

struct FittingTable {
  const PfmTable* table = nullptr;
  // The PMU of a box, such as "uncore_cbox_3". Empty for the cores.
  std::string pmu;
};

// That of the cores comes first. Throws if there is none. This host's processor has a say only in
// its own /sys, and LIBPFM_FORCE_PMU overrules both.
std::vector<FittingTable> fitting_tables(const std::string& sysfs, const std::vector<Pmu>& pmus);

}  // namespace perftally
