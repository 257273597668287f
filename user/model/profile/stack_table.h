// Adds up what the stacks of a run have counted since its last snapshot.
#pragma once

#include "model/profile/profile.h"

namespace perftally {

inline constexpr std::uint32_t kDefaultMaxStacks = 1U << 20U;
inline constexpr std::uint32_t kMostStacks = 1U << 24U;

// What some samples with one stack add to one event.
struct StackShare {
  std::size_t event = 0;
  std::uint64_t count = 0;
  std::uint64_t samples = 0;
  // Set if they were weighed.
  const Weights* weights = nullptr;
};

class StackTable {
 public:
  explicit StackTable(std::uint32_t max_stacks = 0) : max_stacks_(max_stacks) {}

  // Empty if the stack is new and there is no room for it.
  std::optional<StackId> admit(std::span<const LocationId> locations);
  void add(RowId row, StackId stack, const StackShare& share);

  // Leaves the table empty. The locations are those of `code`.
  Profile take(Code code);

 private:
  std::uint32_t max_stacks_;
  std::uint32_t stacks_ = 0;
  // For each node of the tree: whether it is a stack of its own, and not just a caller.
  std::vector<bool> admitted_;
  Profile profile_;
  HashIndex cell_index_;
};

}  // namespace perftally
