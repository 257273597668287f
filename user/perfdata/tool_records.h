// Decodes the records that perf itself writes (types 64 and up): those that describe events, and
// those of `perf stat record`.
#pragma once

#include "base/bytes.h"
#include "model/records/records.h"
#include "perf/file_format.h"
#include "perfdata/perf_data_info.h"

namespace perftally {

// All of these functions throw Malformed.

// Reads a perf_event_attr of any version, which is `size` bytes long.
perf_event_attr take_attr(Cursor& cursor, std::uint64_t size);

// Stores a metadata record in `file_info`. Ignores the types that perftally does not use.
void take_description(ToolRecord type, Cursor body, PerfDataInfo& file_info);

Record decode_stat(Cursor body, const PerfDataInfo& file_info);
Record decode_stat_round(Cursor body);

}  // namespace perftally
