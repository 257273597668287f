#include "engine/user/sample_reader.h"

namespace perftally {

SampleReader::SampleReader(const CpuList& cpus, OpenMode& mode, Use use)
    : SampleRings(cpus, mode, use), layout_(RecordLayout::of(dummy_attr(mode), false)) {
  layout_.with_code = true;
}

void SampleReader::read_until(std::uint64_t time_ns,
                              const std::function<void(const Record&)>& consume) {
  drain([&](Bytes bytes) {
    const RawRecord record(bytes);
    if (is_accounted(record.type) || is_mapping(record.type))
      waiting_.push_back(decode_record(record, layout_));
  });
  take_in_time_order(waiting_, time_ns, consume);
}

}  // namespace perftally
