// Arithmetic on counts whose product does not fit in 64 bits.
#pragma once

#include <cstdint>

namespace perftally {

__extension__ using Wide = unsigned __int128;

// Returns value * part / whole, rounded down.
constexpr std::uint64_t mul_div(Wide value, Wide part, Wide whole) {
  return static_cast<std::uint64_t>(value * part / whole);
}

}  // namespace perftally
