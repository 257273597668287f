// Numbers the distinct places that samples fell in, and keeps their origins until they are named.
#pragma once

#include <unordered_map>

#include "symbols/origin.h"

namespace perftally {

class Places {
 public:
  LocationId add(Origin& origin, std::uint64_t offset) {
    const auto [found, is_new] =
        ids_.try_emplace({&origin, offset}, static_cast<LocationId>(ids_.size()));
    if (is_new) remember(origin, offset, found->second);
    return found->second;
  }

  // Gives the draft a location for each place, under the same id.
  void name_all(CodeDraft& draft);

 private:
  struct Group {
    std::shared_ptr<Origin> origin;
    std::vector<std::pair<std::uint64_t, LocationId>> places;
  };

  void remember(Origin& origin, std::uint64_t offset, LocationId id);

  std::unordered_map<std::pair<const Origin*, std::uint64_t>, LocationId, PairHash> ids_;
  std::unordered_map<const Origin*, std::size_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace perftally
