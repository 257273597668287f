// A report's profile as the formats of stacks show it: lines whose values add up to the totals.
#pragma once

#include <functional>

#include "model/report.h"

namespace perftally {

// The one frame of what was counted, but is in no stack.
inline constexpr std::string_view kUnattributedFrame = "[unattributed]";

struct StackLine {
  // Its index in the report's rows. Empty for what is in no row.
  std::optional<std::size_t> row;
  // kEmptyStack for what no sample covers.
  StackId stack = kEmptyStack;
  // One for each of the report's events: its count, scaled for multiplexing but not by the event's
  // own scale. 0 for an event that was not counted.
  std::span<const std::uint64_t> values;
  // The cells behind the values. None for kEmptyStack.
  std::span<const StackCell> cells;
};

// Row by row, each with what no sample covers last, and then what is in no row. The report must
// have a profile.
void for_each_stack_line(const Report& report, const std::function<void(const StackLine&)>& visit);

}  // namespace perftally
