// Moves a series of profiles onto one LocationTable, so that equal locations have equal ids in all
// of them. An IntervalStream has one.
#pragma once

#include "model/profile/profile.h"

namespace perftally {

class LocationMerger {
 public:
  // The first profile's table becomes the shared one, at no cost. A later profile's locations are
  // added to it, and its stacks are renumbered.
  void merge(Profile& profile);

 private:
  ModuleId add_module(const Module& module);
  LocationId add_location(const LocationTable& from, const Location& location);

  std::optional<LocationTable> table_;
  // These index `table_`, and are built when a second profile comes.
  std::map<std::tuple<Module::Kind, std::string, std::string>, ModuleId> modules_;
  std::map<Location, LocationId> locations_;
};

}  // namespace perftally
