#include "model/stack_table.h"

#include <utility>

namespace perftally {

std::size_t StackTable::KeyHash::operator()(const CellKey& key) const noexcept {
  return PairHash()(std::pair(raw(key.row) << 16U ^ key.column, key.stack));
}

std::optional<StackId> StackTable::admit(std::span<const LocationId> locations) {
  if (stacks_ == max_stacks_) {
    const auto known = profile_.stacks.find(locations);
    return known && raw(*known) < admitted_.size() && admitted_[raw(*known)] ? known : std::nullopt;
  }
  const StackId stack = profile_.stacks.add(locations);
  admitted_.resize(profile_.stacks.size());
  if (!admitted_[raw(stack)]) ++stacks_;
  admitted_[raw(stack)] = true;
  return stack;
}

void StackTable::add(RowId row, StackId stack, const StackShare& share) {
  const CellKey key{row, stack, static_cast<std::uint32_t>(share.event)};
  const auto [found, is_new] = cell_indexes_.try_emplace(key, profile_.cells.size());
  if (is_new) profile_.cells.push_back({key});
  profile_.cells[found->second].count += share.count;
  profile_.cells[found->second].samples += share.samples;
  if (share.weights != nullptr) profile_.weights[key] += *share.weights;
}

Profile StackTable::take(Code code) {
  Profile profile = std::move(profile_);
  *this = StackTable(max_stacks_);
  profile.code = std::move(code);
  profile.sort_cells();
  return profile;
}

}  // namespace perftally
