// Decodes the records with which perf describes its events, and those of `perf stat record`.
#pragma once

#include "base/bytes.h"
#include "model/records/records.h"
#include "perf/file_format.h"
#include "perfdata/file_facts.h"

namespace perftally {

// These throw Malformed.

// Takes an attribute of any version, which is `size` bytes long.
perf_event_attr take_attr(Cursor& cursor, std::uint64_t size);

// Does nothing for a type that describes nothing that perftally uses.
void take_description(ToolRecord type, Cursor body, FileFacts& facts);

Record decode_stat(Cursor body, const FileFacts& facts);
Record decode_stat_round(Cursor body);

}  // namespace perftally
