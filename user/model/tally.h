// What one event counted, and what was lost on the way.
#pragma once

#include <cstdint>

namespace perftally {

struct Tally {
  std::uint64_t count = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
  std::uint64_t samples = 0;

  Tally& operator+=(const Tally& other);
  Tally& operator-=(const Tally& earlier);
  bool operator==(const Tally&) const = default;

  bool empty() const { return *this == Tally{}; }
  // False if the event never got to count.
  bool ran() const { return running_ns > 0 || count > 0; }
  // What turns the count into an estimate for all of the enabled time.
  double multiplex_factor() const;
};

inline Tally operator-(Tally later, const Tally& earlier) {
  return later -= earlier;
}

struct Losses {
  std::uint64_t threads = 0;    // found no room in a map
  std::uint64_t stacks = 0;     // likewise
  std::uint64_t records = 0;    // found no room in a ring
  std::uint64_t reads = 0;      // of counters, that failed
  std::uint64_t throttles = 0;  // times that the kernel stopped a sampling event

  Losses& operator+=(const Losses& other);
  Losses& operator-=(const Losses& earlier);
  bool operator==(const Losses&) const = default;
};

}  // namespace perftally
