// Numbers the distinct places that samples fell in, and keeps their origins until they are named.
#pragma once

#include <optional>
#include <unordered_map>

#include "symbols/origin.h"

namespace perftally {

class Places {
 public:
  explicit Places(MemoryBudgets& budgets);
  Places(const Places&) = delete;
  Places& operator=(const Places&) = delete;

  // Empty if it is new and there is no room.
  std::optional<LocationId> add(Origin& origin, std::uint64_t offset) {
    const auto found = ids_.find({&origin, offset});
    return found != ids_.end() ? found->second : add_new(origin, offset);
  }
  // For an address in no known mapping. There is always room for it.
  LocationId unknown();

  bool holds(const Origin& origin) const { return group_of_.contains(&origin); }
  // Names the places of the origins that nothing else refers to, and so frees their tables.
  void name_unreferenced();
  // Its code has a location for each place, under the same id. Call it once.
  CodeDraft name_all();

 private:
  struct Group {
    std::shared_ptr<Origin> origin;
    std::vector<std::pair<std::uint64_t, LocationId>> places;
  };

  std::optional<LocationId> add_new(Origin& origin, std::uint64_t offset);
  void name_group(Group& group);

  Reservation memory_;
  Reservation name_memory_;
  CodeDraft draft_;
  // By id. Those of groups have no frames yet.
  std::vector<Location> locations_;
  std::optional<LocationId> unknown_;
  std::unordered_map<std::pair<const Origin*, std::uint64_t>, LocationId, PairHash> ids_;
  std::unordered_map<const Origin*, std::size_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace perftally
