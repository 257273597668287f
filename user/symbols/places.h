// Gives each distinct sampled address a LocationId, and keeps its SymbolSource alive until the
// address is symbolized.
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

  // Returns nothing if the address is new and the memory budget is used up.
  std::optional<LocationId> add(Origin& origin, std::uint64_t offset) {
    const auto found = ids_.find({&origin, offset});
    return found != ids_.end() ? found->second : add_new(origin, offset);
  }
  // Returns the location for addresses outside all known mappings. It never fails.
  LocationId unknown();

  bool holds(const Origin& origin) const { return group_of_.contains(&origin); }
  // Symbolizes the addresses of the sources that nothing else refers to, which frees their tables.
  void name_unreferenced();
  // Symbolizes the rest. The result has a location for each id that add() returned. Call it once.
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
  // Indexed by id. The locations of pending addresses have no frames yet.
  std::vector<Location> locations_;
  std::optional<LocationId> unknown_;
  std::unordered_map<std::pair<const Origin*, std::uint64_t>, LocationId, PairHash> ids_;
  std::unordered_map<const Origin*, std::size_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace perftally
