// Decodes the bytes of perf records, as perf_event_open(2) lays them out.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "model/records.h"

namespace perftally {

// The attributes that decide where a record's fields are. sample_id_all is taken to be set.
struct RecordLayout {
  std::uint64_t sample_type = 0;
  std::uint64_t read_format = 0;
};

// `bytes` is one record with its header. Empty for a kind that accounting does not need. Throws if
// the record is too short for its fields.
std::optional<Record> decode_record(std::span<const std::byte> bytes, const RecordLayout& layout);

}  // namespace perftally
