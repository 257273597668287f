// An open-addressing hash index over a vector that the caller owns. It costs 8 to 16 bytes per
// entry and does not allocate per entry, which matters for tables of millions of rows or stacks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace perftally {

// The callbacks `matches` and `hash_of` receive the position of an entry in the caller's vector.
class HashIndex {
 public:
  template <class Matches>
  std::optional<std::uint32_t> find(std::uint64_t hash, const Matches& matches) const {
    for (std::size_t slot = first_slot(hash); slots_[slot] != kFree; slot = next_slot(slot))
      if (matches(slots_[slot])) return slots_[slot];
    return std::nullopt;
  }

  // Indexes the entry that the caller appended last, and returns its position.
  template <class HashOf>
  std::uint32_t add(const HashOf& hash_of) {
    if (2 * (std::size_t{size_} + 1) > slots_.size()) {
      slots_.assign(2 * slots_.size(), kFree);
      for (std::uint32_t entry = 0; entry < size_; ++entry) insert(entry, hash_of(entry));
    }
    insert(size_, hash_of(size_));
    return size_++;
  }

 private:
  static constexpr std::uint32_t kFree = ~0U;

  std::size_t first_slot(std::uint64_t hash) const {
    constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
    return ((hash ^ hash >> 29U) * kOddMultiplier) >> 32U & (slots_.size() - 1);
  }
  std::size_t next_slot(std::size_t slot) const { return (slot + 1) & (slots_.size() - 1); }
  void insert(std::uint32_t entry, std::uint64_t hash) {
    std::size_t slot = first_slot(hash);
    while (slots_[slot] != kFree) slot = next_slot(slot);
    slots_[slot] = entry;
  }

  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(16, kFree);
  std::uint32_t size_ = 0;
};

}  // namespace perftally
