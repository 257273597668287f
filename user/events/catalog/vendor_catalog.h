// Looks up and encodes the vendor's event names for this processor, in perf's spelling
// (mem_load_retired.l3_miss) or libpfm4's (MEM_LOAD_RETIRED:L3_MISS).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "events/catalog/pfm_tables.h"

namespace perftally {

struct VendorEvent {
  // An uncore PMU instance or family. Empty for the core PMU.
  std::string pmu;
  std::array<std::uint64_t, 3> config{};
  Modifiers modifiers;
  std::optional<SampleRate> rate;
};

class VendorCatalog {
 public:
  // `pmus` must outlive this object.
  VendorCatalog(const std::string& sysfs, const std::vector<Pmu>& pmus);

  // Says why this machine has no vendor names, if it has none.
  const std::optional<Error>& load_error() const { return load_error_; }

  // Empty if the event is unknown. Throws if its masks or attributes are invalid, or its uncore PMU
  // is missing.
  std::optional<VendorEvent> find(const std::string& name) const;

  // Whether `letters`, which could be perf's modifiers, are instead the last part of a libpfm4
  // name, as in UNC_M_CAS_COUNT:RD.
  bool is_name_suffix(const std::string& name, const std::string& letters) const;

  // Returns "event.mask" in lower case for the core PMU and the uncore PMUs that are present. A few
  // of these names are valid only together with another mask.
  std::vector<PfmName> names() const;

 private:
  struct Match {
    const MatchingPfmTable* matching = nullptr;
    PfmEvent event;
    // The name without its "table::" prefix.
    std::string text;
    bool names_table = false;
  };

  std::optional<Match> match(const std::string& name) const;
  VendorEvent encode(const Match& match) const;
  const Pmu* find_uncore_pmu(const std::string& pattern) const;

  const std::vector<Pmu>& pmus_;
  std::vector<MatchingPfmTable> tables_;
  // All instances of an uncore PMU have the same events, so this holds one table per family.
  std::vector<MatchingPfmTable> families_;
  std::optional<Error> load_error_;
};

}  // namespace perftally
