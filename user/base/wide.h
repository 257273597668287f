// Arithmetic on unsigned counts that must not wrap around.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace perftally {

__extension__ using Wide = unsigned __int128;

// Returns value * part / whole, rounded down.
constexpr std::uint64_t mul_div(Wide value, Wide part, Wide whole) {
  return static_cast<std::uint64_t>(value * part / whole);
}

// Returns a - b, or 0 if b is larger.
template <std::unsigned_integral Number>
constexpr Number saturating_sub(Number a, std::type_identity_t<Number> b) {
  return a > b ? a - b : 0;
}

}  // namespace perftally
