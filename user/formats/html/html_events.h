// One event's numbers for the page: its totals, its rows, its stacks and its weights.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "formats/html/html_json.h"
#include "model/profile/stack_lines.h"

namespace perftally {

class PageEvent {
 public:
  // `index` is one into the report's events.
  PageEvent(const Report& report, std::size_t index);

  // Takes all of the report's lines, in order.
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

  // By line with a stack.
  PageList values_;
  PageList samples_;
  std::array<PageList, kWeightFields.size()> weight_sums_;
  std::array<PageList, kWeightFields.size()> weight_counts_;
};

}  // namespace perftally
