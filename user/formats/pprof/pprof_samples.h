// Builds the sample types and samples of a pprof profile from a report, for the writer to encode.
#pragma once

#include "model/report.h"

namespace perftally::pprof {

struct SampleType {
  // Unique in the profile.
  std::string name;
  std::string unit;
};

// A StackLine, with a value for each sample type.
struct SampleLine {
  std::optional<std::size_t> row;
  StackId stack = kEmptyStack;
  std::span<const StackCell> cells;
  std::vector<std::uint64_t> values;
};

struct SampleTable {
  // The counted events, and then the fields of their weights.
  std::vector<SampleType> types;
  // The index of the type that pprof shows by default.
  std::size_t default_type = 0;
  // Sorted by stack. That compresses well, and gives a reader's stacks the same order.
  std::vector<SampleLine> lines;
};

SampleTable build_sample_table(const Report& report);

}  // namespace perftally::pprof
