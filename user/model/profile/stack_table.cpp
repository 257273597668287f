#include "model/profile/stack_table.h"

#include <utility>

namespace perftally {
namespace {

std::uint64_t hash_of_cell(const CellKey& key) {
  return PairHash()(std::pair(raw(key.row) << 16U ^ key.column, key.stack));
}

}  // namespace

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
  std::vector<StackCell>& cells = profile_.cells;
  auto found =
      cell_index_.find(hash_of_cell(key), [&](std::uint32_t at) { return cells[at].key == key; });
  if (!found) {
    cells.push_back({key});
    found = cell_index_.add([&](std::uint32_t at) { return hash_of_cell(cells[at].key); });
  }
  cells[*found].count += share.count;
  cells[*found].samples += share.samples;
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
