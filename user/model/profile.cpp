#include "model/profile.h"

#include <algorithm>

namespace perftally {

std::size_t StackTree::slot_of(const Node& node) const {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  const std::uint64_t key = std::uint64_t{raw(node.caller)} << 32U | raw(node.location);
  for (std::size_t slot = ((key ^ key >> 29U) * kOddMultiplier) >> 32U;; ++slot) {
    slot &= slots_.size() - 1;
    const Node& held = nodes_[raw(slots_[slot])];
    if (slots_[slot] == kEmptyStack ||
        (held.caller == node.caller && held.location == node.location))
      return slot;
  }
}

StackId StackTree::add(StackId caller, LocationId location) {
  StackId& slot = slots_[slot_of({caller, location})];
  if (slot != kEmptyStack) return slot;
  const StackId added = slot = static_cast<StackId>(nodes_.size());
  nodes_.push_back({caller, location});
  if (2 * nodes_.size() > slots_.size()) {
    slots_.assign(2 * slots_.size(), kEmptyStack);
    for (std::uint32_t id = 1; id < nodes_.size(); ++id) slots_[slot_of(nodes_[id])] = StackId{id};
  }
  return added;
}

StackId StackTree::add(std::span<const LocationId> locations) {
  StackId stack = kEmptyStack;
  for (auto location = locations.rbegin(); location != locations.rend(); ++location)
    stack = add(stack, *location);
  return stack;
}

std::optional<StackId> StackTree::find(std::span<const LocationId> locations) const {
  StackId stack = kEmptyStack;
  for (auto location = locations.rbegin(); location != locations.rend(); ++location) {
    stack = slots_[slot_of({stack, *location})];
    if (stack == kEmptyStack) return std::nullopt;
  }
  return stack;
}

void Profile::sort_cells() {
  std::sort(cells.begin(), cells.end(),
            [](const StackCell& a, const StackCell& b) { return a.key < b.key; });
  std::size_t kept = 0;
  for (const StackCell& cell : cells) {
    if (kept > 0 && cells[kept - 1].key == cell.key) {
      cells[kept - 1].count += cell.count;
      cells[kept - 1].samples += cell.samples;
    } else {
      cells[kept++] = cell;
    }
  }
  cells.resize(kept);
}

}  // namespace perftally
