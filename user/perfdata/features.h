// Parses the feature sections (HEADER_*) of a perf.data file that perftally uses into a
// PerfDataInfo.
#pragma once

#include "base/bytes.h"
#include "perf/file_format.h"
#include "perfdata/file_facts.h"

namespace perftally {

// A larger section is skipped.
inline constexpr std::uint64_t kLargestFeature = std::uint64_t{256} << 20U;

bool is_used(Feature feature, const FileFacts& facts);

// Throws Malformed.
void take_feature(Feature feature, Cursor cursor, FileFacts& facts);

}  // namespace perftally
