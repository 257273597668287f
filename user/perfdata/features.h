// Parses the feature sections (HEADER_*) of a perf.data file into a PerfDataInfo. Only the sections
// that perftally uses are parsed.
#pragma once

#include "base/bytes.h"
#include "perf/file_format.h"
#include "perfdata/perf_data_info.h"

namespace perftally {

// A larger section is skipped.
inline constexpr std::uint64_t kMaxFeatureBytes = std::uint64_t{256} << 20U;

bool is_used(Feature feature, const PerfDataInfo& file_info);

// Throws Malformed.
void take_feature(Feature feature, Cursor cursor, PerfDataInfo& file_info);

}  // namespace perftally
