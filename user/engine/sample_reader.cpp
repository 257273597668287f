#include "engine/sample_reader.h"

#include <algorithm>

namespace perftally {

SampleReader::SampleReader(const CpuList& cpus, OpenMode& mode, SampleAccount& account)
    : SampleRings(cpus, mode),
      account_(account),
      layout_(RecordLayout::of(make_attr(dummy_event(), mode, true), false)) {}

void SampleReader::consume_until(std::uint64_t time_ns) {
  drain([&](Bytes bytes) {
    const RawRecord record(bytes);
    if (is_accounted(record.type)) waiting_.push_back(decode_record(record, layout_));
  });
  std::stable_sort(waiting_.begin(), waiting_.end(),
                   [](const Record& a, const Record& b) { return a.time_ns < b.time_ns; });
  auto record = waiting_.begin();
  for (; record != waiting_.end() && record->time_ns <= time_ns; ++record)
    account_.consume(*record);
  waiting_.erase(waiting_.begin(), record);
}

}  // namespace perftally
