// Collects one event's data for the HTML flame graph: its totals, rows, stacks and weights.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "formats/html/html_json.h"
#include "model/profile/stack_lines.h"

namespace perftally {

class PageEvent {
 public:
  // `index` is an index into the report's events.
  PageEvent(const Report& report, std::size_t index);

  // Call this for each of the report's stack lines, in order.
  void add(const StackLine& line);
  std::string json() const;

 private:
  void add_stack(const StackLine& line);
  std::string weights_json() const;

  const Report& report_;
  const EventResult& event_;
  std::size_t index_;

  // By row: the whole value, and the part that no sample covers.
  std::vector<std::uint64_t> rows_;
  std::vector<std::uint64_t> uncovered_;
  std::uint64_t in_no_row_ = 0;

  // One entry for each line that has a stack.
  PageList values_;
  PageList samples_;
  std::array<PageList, kWeightFields.size()> weight_sums_;
  std::array<PageList, kWeightFields.size()> weight_counts_;
};

}  // namespace perftally
