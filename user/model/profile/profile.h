// What each stack of each row counted.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "base/hash_index.h"
#include "model/profile/code.h"
#include "model/weights.h"

namespace perftally {

// Rises with each row that a run makes.
enum class RowId : std::uint64_t {};

// An index into a StackTree. A caller's is below those of its callees.
enum class StackId : std::uint32_t {};

inline constexpr StackId kEmptyStack{0};

// Stacks, which share their callers.
class StackTree {
 public:
  struct Node {
    StackId caller = kEmptyStack;
    LocationId location{};
  };

  // The stack in which `caller` calls `location`.
  StackId add(StackId caller, LocationId location);
  // These two take the innermost location first.
  StackId add(std::span<const LocationId> locations);
  std::optional<StackId> find(std::span<const LocationId> locations) const;

  // Not for kEmptyStack.
  const Node& operator[](StackId id) const { return nodes_[raw(id)]; }
  // With the empty stack.
  std::size_t size() const { return nodes_.size(); }

 private:
  std::optional<StackId> find(const Node& node) const;

  std::vector<Node> nodes_{Node()};
  // Of the nodes after the first. Each frame of each sample is looked up here.
  HashIndex index_;
};

struct CellKey {
  RowId row{};
  StackId stack{};
  // Of its event.
  std::uint32_t column = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang 14 takes the comparison with 0 for a pointer
  auto operator<=>(const CellKey&) const = default;
};

// What the samples with one stack stand for, of one event in one row.
struct StackCell {
  CellKey key;
  std::uint64_t count = 0;
  std::uint64_t samples = 0;
};

// Like weights, it covers the time since the previous snapshot. In a report, the cells of a row
// add up to no more than the row.
struct Profile {
  Code code;
  StackTree stacks;
  // In the order of their keys, each key once. No stack is empty.
  std::vector<StackCell> cells;
  std::map<CellKey, Weights> weights;
  // Otherwise a stack is only the place of its sample.
  bool has_callers = true;

  // Orders the cells, and adds up those with one key.
  void sort_cells();
};

}  // namespace perftally
