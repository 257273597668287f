// The names that the addresses of a process's JIT code have had, and since when.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "symbols/memory_budget.h"
#include "symbols/range_map.h"

namespace perftally {

// Some time from the first to the last, by the clock of the kernel's records.
struct TimeRange {
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = 0;

  bool operator==(const TimeRange&) const = default;
};

// It knows no file format. A source that has exact times gives ranges of no length.
class JitNames {
 public:
  struct Entry {
    // Empty for the end of all earlier entries.
    std::string name;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    // When the code was put there.
    TimeRange since;
  };

  // The entries that have covered one address.
  class History {
   public:
    // For samples of that time. If several names may have held, it is "[ambiguous] one | other".
    // Code may be named only after it has run, so with no entry yet, the next ones count. Empty if
    // there is none.
    std::string name_at(TimeRange time) const;

   private:
    friend class JitNames;

    // The oldest first.
    std::vector<const Entry*> entries_;
    bool lacks_oldest_ = false;
  };

  explicit JitNames(MemoryBudget& budget) : memory_(budget) {}

  // Neither end of `since` is before that of the previous entry. False if there is no room.
  [[nodiscard]] bool add(Entry entry);
  [[nodiscard]] bool end_all(TimeRange since) { return add({"", 0, UINT64_MAX, since}); }
  // May drop the entries that others have replaced. No sample may be older than the newest entry.
  void forget_replaced();
  void clear();

  const Entry* newest_at(std::uint64_t address) const;
  // Equal for two times only if the same entries, of those added so far, may have held at both.
  std::pair<std::uint32_t, std::uint32_t> version_at(std::uint64_t address, TimeRange time) const;
  // As far back as samples from that time on need it. It is valid until the next change.
  History history_at(std::uint64_t address, std::uint64_t first_ns) const;

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Replaced {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint32_t entry = kNone;
  };
  struct Node {
    Entry entry;
    // By address.
    std::vector<Replaced> replaced;
  };

  // Visits the address's entries, the newest first, down to one that was surely there at that time.
  // False if there are too many.
  template <class Visit>
  bool walk_back(std::uint64_t address, std::uint64_t time_ns, const Visit& visit) const;

  Reservation memory_;
  std::deque<Node> nodes_;
  RangeMap<std::uint32_t> newest_;
};

}  // namespace perftally
