#include "events/catalog/event_sources.h"

#include "base/strings.h"

namespace perftally {

EventSources::EventSources(const std::string& sysfs) : sysfs_(sysfs), pmus_(Pmu::all(sysfs)) {
  for (const Pmu& pmu : pmus_)
    if (pmu.is_core()) cores_.push_back(&pmu);
}

EventSources::Pmus EventSources::pmus_named(const std::string& name) const {
  Pmus found;
  for (const Pmu& pmu : pmus_) {
    if (equals_ignore_case(pmu.name(), name)) return {&pmu};
    if (pmu.matches_pattern(name)) found.push_back(&pmu);
  }
  return found.empty() && equals_ignore_case(name, "cpu") ? cores_ : found;
}

EventSources::Pmus EventSources::pmus_with_alias(const std::string& name) const {
  Pmus found;
  for (const Pmu& pmu : pmus_)
    if (pmu.alias(name)) found.push_back(&pmu);
  return found;
}

const Tracefs& EventSources::tracefs() {
  if (!tracefs_) tracefs_.emplace(sysfs_);
  return *tracefs_;
}

const VendorCatalog& EventSources::vendor() {
  if (!vendor_) vendor_.emplace(sysfs_, pmus_);
  return *vendor_;
}

}  // namespace perftally
