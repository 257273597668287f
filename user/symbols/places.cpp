#include "symbols/places.h"

#include <algorithm>

namespace perftally {

void Places::remember(Origin& origin, std::uint64_t offset, LocationId id) {
  const auto [found, is_new] = group_of_.try_emplace(&origin, groups_.size());
  if (is_new) groups_.push_back({origin.shared_from_this()});
  groups_[found->second].places.emplace_back(offset, id);
}

void Places::name_all(CodeDraft& draft) {
  std::vector<Location> all(ids_.size());
  for (Group& group : groups_) {
    std::sort(group.places.begin(), group.places.end());
    std::vector<std::uint64_t> offsets;
    offsets.reserve(group.places.size());
    for (const auto& place : group.places) offsets.push_back(place.first);
    std::vector<Location> named = group.origin->name(offsets, draft);
    for (std::size_t i = 0; i < named.size(); ++i)
      all[raw(group.places[i].second)] = std::move(named[i]);
    group.origin.reset();
  }
  for (Location& location : all) draft.code.add_named_location(std::move(location));
}

}  // namespace perftally
