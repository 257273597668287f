#include "symbols/places.h"

#include <algorithm>

namespace perftally {
namespace {

// The estimated memory of an address: its entries here, and its location and function in the table.
constexpr std::uint64_t kPlaceBytes = 384;

}  // namespace

Places::Places(MemoryBudgets& budgets) : memory_(budgets.locations), name_memory_(budgets.names) {
  draft_.name_memory = &name_memory_;
}

std::optional<LocationId> Places::add_new(Origin& origin, std::uint64_t offset) {
  if (!memory_.try_add(holds(origin) ? kPlaceBytes : 2 * kPlaceBytes)) return std::nullopt;
  const auto id = static_cast<LocationId>(locations_.size());
  locations_.emplace_back();
  ids_.emplace(std::pair(&origin, offset), id);
  const auto [found, is_new] = group_of_.try_emplace(&origin, groups_.size());
  if (is_new) groups_.push_back({origin.shared_from_this()});
  groups_[found->second].places.emplace_back(offset, id);
  return id;
}

LocationId Places::unknown() {
  if (!unknown_) {
    unknown_ = static_cast<LocationId>(locations_.size());
    locations_.emplace_back();
  }
  return *unknown_;
}

void Places::name_group(Group& group) {
  std::sort(group.places.begin(), group.places.end());
  std::vector<std::uint64_t> offsets;
  offsets.reserve(group.places.size());
  for (const auto& place : group.places) offsets.push_back(place.first);
  std::vector<Location> named = group.origin->name(offsets, draft_);
  for (std::size_t i = 0; i < named.size(); ++i)
    locations_[raw(group.places[i].second)] = std::move(named[i]);
  group = {};
}

void Places::name_unreferenced() {
  for (Group& group : groups_) {
    if (group.origin.use_count() != 1) continue;
    for (const auto& place : group.places) ids_.erase({group.origin.get(), place.first});
    group_of_.erase(group.origin.get());
    name_group(group);
  }
}

CodeDraft Places::name_all() {
  for (Group& group : groups_)
    if (group.origin) name_group(group);
  if (unknown_)
    locations_[raw(*unknown_)] =
        draft_.location(draft_.shared_module({Module::Kind::kUnknown, "[unknown]"}), 0, "");
  for (Location& location : locations_) draft_.code.add_named_location(std::move(location));
  draft_.name_memory = nullptr;
  return std::move(draft_);
}

}  // namespace perftally
