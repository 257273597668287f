// Decodes the bytes of the kernel's perf records, as perf_event_open(2) lays them out.
#pragma once

#include <linux/perf_event.h>

#include "base/bytes.h"
#include "model/records/records.h"

namespace perftally {

// The attributes that decide where a record's fields are.
struct RecordLayout {
  std::uint64_t sample_type = 0;
  std::uint64_t read_format = 0;
  std::uint64_t branch_sample_type = 0;
  std::uint64_t user_registers = 0;
  // Records other than samples end with some of a sample's fields.
  bool sample_id_all = true;
  // They come from a machine with the other byte order.
  bool swapped = false;
  // For `perf record --off-cpu`, whose samples have their task, period and stack in raw data.
  bool is_off_cpu = false;
  // Also decode mappings, and the stacks of samples.
  bool with_code = false;
  bool asks_for_build_ids = false;

  static RecordLayout of(const perf_event_attr& attr, bool swapped);
};

// One record, of the kernel or of perf.
struct RawRecord {
  // `bytes` begins with a whole header.
  explicit RawRecord(Bytes all, bool swapped = false) : bytes(all) {
    Cursor header(all, swapped);
    type = header.take<std::uint32_t>();
    misc = header.take<std::uint16_t>();
  }

  std::uint32_t type;
  std::uint16_t misc;
  // With the header.
  Bytes bytes;

  Bytes body() const { return bytes.subspan(sizeof(perf_event_header)); }
};

// Whether decode_record() gives more than an OtherRecord for this type: always, and with code.
bool is_accounted(std::uint32_t type);
inline bool is_mapping(std::uint32_t type) {
  return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_KSYMBOL;
}

// These throw Malformed if the record is too short for its fields.

// A value whose id the layout lacks has id 0.
Record decode_record(const RawRecord& raw, const RecordLayout& layout);
// The same in place of an earlier record, which saves making a sample anew.
void decode_record(const RawRecord& raw, const RecordLayout& layout, Record& record);
// One field each, and 0 if the layout lacks it. The layout of any of a file's events finds the id.
EventId peek_id(const RawRecord& raw, const RecordLayout& layout);
std::uint64_t peek_time(const RawRecord& raw, const RecordLayout& layout);

}  // namespace perftally
