// Lets a pair be the key of an unordered map.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>

namespace perftally {

struct PairHash {
  template <class First, class Second>
  std::size_t operator()(const std::pair<First, Second>& pair) const noexcept {
    constexpr std::size_t kOddMultiplier = 0x9e3779b97f4a7c15;
    return std::hash<First>()(pair.first) * kOddMultiplier + std::hash<Second>()(pair.second);
  }
};

}  // namespace perftally
