// Converts the mappings, functions and locations of a pprof message to a profile's location table
// and stacks. Part of the pprof reader.
#pragma once

#include "formats/pprof/pprof_message.h"
#include "model/profile/profile.h"

namespace perftally::pprof {

class LocationReader {
 public:
  // Fills the profile's location table, in the order of the message's ids.
  LocationReader(Message& message, bool keep_lines, Profile& profile);

  // Adds the sample's stack to the profile. Returns kEmptyStack for an unattributed sample.
  StackId stack_of(const Sample& sample);

 private:
  struct ResolvedLocation {
    // Empty for the [unattributed] location.
    std::optional<LocationId> id;
    std::uint64_t name_bytes = 0;
  };

  void add_module(const MappingEntry& mapping);
  ModuleId module_of(std::uint64_t mapping);
  Frame frame_of(const FunctionEntry& function, ModuleId module);
  bool is_unattributed(const LocationEntry& entry) const;
  ResolvedLocation add_location(const LocationEntry& entry);

  Message& message_;
  bool keep_lines_;
  Profile& profile_;
  // One for each of the message's mappings, and for each of its locations.
  std::vector<ModuleId> modules_;
  std::vector<ResolvedLocation> locations_;
  std::optional<ModuleId> unknown_;
  std::map<std::pair<std::string_view, std::string_view>, ModuleId> files_;
  std::unordered_map<std::pair<std::uint64_t, ModuleId>, Frame, PairHash> frames_;
};

}  // namespace perftally::pprof
