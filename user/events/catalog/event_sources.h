// The places where event names are looked up: sysfs PMUs, tracefs and libpfm4. The last two are
// slow, so they are loaded on first use.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "events/catalog/vendor_catalog.h"
#include "host/pmu.h"
#include "host/tracefs.h"

namespace perftally {

class EventSources {
 public:
  using Pmus = std::vector<const Pmu*>;

  explicit EventSources(const std::string& sysfs);
  EventSources(const EventSources&) = delete;
  EventSources& operator=(const EventSources&) = delete;

  const std::string& sysfs() const { return sysfs_; }
  const std::vector<Pmu>& pmus() const { return pmus_; }
  const Pmus& cores() const { return cores_; }
  bool is_hybrid() const { return cores_.size() > 1; }
  // Returns the PMUs that match the name in NAME/terms/.
  Pmus pmus_named(const std::string& name) const;
  Pmus pmus_with_alias(const std::string& name) const;

  // Throws as Tracefs does.
  const Tracefs& tracefs();
  const VendorCatalog& vendor();

 private:
  std::string sysfs_;
  std::vector<Pmu> pmus_;
  Pmus cores_;
  std::optional<Tracefs> tracefs_;
  std::optional<VendorCatalog> vendor_;
};

}  // namespace perftally
