// Iterates over a profile as the stack formats print it: as lines whose values add up to the
// totals.
#pragma once

#include <functional>

#include "model/report.h"

namespace perftally {

// The only frame of a line whose counts belong to no stack.
inline constexpr std::string_view kUnattributedFrame = "[unattributed]";

struct StackLine {
  // The index in the report's rows. Empty for counts that belong to no row.
  std::optional<std::size_t> row;
  // kEmptyStack for counts that no sample covers.
  StackId stack = kEmptyStack;
  // One count for each of the report's events, scaled for multiplexing but not by the event's own
  // scale. It is 0 for an event that was not counted.
  std::span<const std::uint64_t> values;
  // The cells from which the values come. Empty for kEmptyStack.
  std::span<const StackCell> cells;
};

// Visits each row's stacks, followed by that row's counts without a sample. The counts that belong
// to no row come last. The report must have a profile.
void for_each_stack_line(const Report& report, const std::function<void(const StackLine&)>& visit);

}  // namespace perftally
