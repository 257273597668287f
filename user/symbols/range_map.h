// A map from address ranges to values, in which a new range overwrites the parts of older ones that
// it overlaps.
#pragma once

#include <cstdint>
#include <map>

namespace perftally {

template <class Value>
class RangeMap {
 public:
  // Does nothing unless start < end.
  void assign(std::uint64_t start, std::uint64_t end, Value value) {
    if (start >= end) return;
    erase(start, end);
    by_end_.emplace(end, Range{start, std::move(value)});
  }

  void erase(std::uint64_t start, std::uint64_t end) {
    if (start >= end) return;
    auto next = by_end_.upper_bound(start);
    if (next != by_end_.end() && next->second.start < start)
      by_end_.emplace_hint(next, start, next->second);
    while (next != by_end_.end() && next->first <= end) next = by_end_.erase(next);
    if (next != by_end_.end() && next->second.start < end) next->second.start = end;
  }

  const Value* find(std::uint64_t address) const {
    const auto found = by_end_.upper_bound(address);
    if (found == by_end_.end() || address < found->second.start) return nullptr;
    return &found->second.value;
  }

  // Calls `visit` with the start, end and value of each range that overlaps this one, in order.
  template <class Visit>
  void for_each(std::uint64_t start, std::uint64_t end, const Visit& visit) const {
    for (auto next = by_end_.upper_bound(start); next != by_end_.end() && next->second.start < end;
         ++next)
      visit(next->second.start, next->first, next->second.value);
  }

  std::size_t size() const { return by_end_.size(); }

 private:
  struct Range {
    std::uint64_t start = 0;
    Value value;
  };

  std::map<std::uint64_t, Range> by_end_;
};

}  // namespace perftally
