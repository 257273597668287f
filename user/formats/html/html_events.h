// Collects one event's data for the HTML flame graph: its totals, rows, stacks and weights.
#pragma once

#include <array>
#include <vector>

#include "formats/json_writer.h"
#include "model/profile/stack_lines.h"

namespace perftally {

class PageEvent {
 public:
  // `index` is an index into the report's events.
  PageEvent(const Report& report, std::size_t index);

  // Call this for each of the report's stack lines, in order.
  void add(const StackLine& line);
  // Writes the members of an EventData; see page/data.js.
  void write_members(JsonWriter& json) const;

 private:
  using Counts = std::vector<std::uint64_t>;

  void add_stack(const StackLine& line);
  void write_weight_members(JsonWriter& json, std::size_t field) const;

  const Report& report_;
  const EventResult& event_;
  std::size_t index_;

  // By row: the whole value, and the part that no sample covers.
  Counts rows_;
  Counts uncovered_;
  std::uint64_t in_no_row_ = 0;

  // One entry for each line that has a stack.
  Counts values_;
  Counts samples_;
  std::array<Counts, kWeightFields.size()> weight_sums_;
  std::array<Counts, kWeightFields.size()> weight_counts_;
};

}  // namespace perftally
