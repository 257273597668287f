#include "perf/decoder.h"

#include <linux/perf_event.h>

#include <bit>
#include <cstring>

#include "base/error.h"

namespace perftally {
namespace {

class Cursor {
 public:
  explicit Cursor(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> take_bytes(std::size_t size) {
    if (size > rest_.size()) throw Error("a perf record is too short for its fields");
    const std::span<const std::byte> taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <class Value>
  Value take() {
    Value value{};
    std::memcpy(&value, take_bytes(sizeof value).data(), sizeof value);
    return value;
  }

  // Skips one 64-bit field for each bit that is set.
  void skip_fields(std::uint64_t bits) {
    take_bytes(static_cast<std::size_t>(std::popcount(bits)) * sizeof(std::uint64_t));
  }

  std::size_t left() const { return rest_.size(); }

 private:
  std::span<const std::byte> rest_;
};

std::vector<CounterValue> take_values(Cursor& cursor, std::uint64_t format, EventId own_id) {
  const std::uint64_t times =
      format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
  const bool group = (format & PERF_FORMAT_GROUP) != 0;
  const std::uint64_t members = group ? cursor.take<std::uint64_t>() : 1;
  if (group) cursor.skip_fields(times);

  std::vector<CounterValue> values;
  for (std::uint64_t member = 0; member < members; ++member) {
    CounterValue value{.id = own_id, .count = cursor.take<std::uint64_t>()};
    if (!group) cursor.skip_fields(times);
    if ((format & PERF_FORMAT_ID) != 0) value.id = cursor.take<EventId>();
    cursor.skip_fields(format & PERF_FORMAT_LOST);
    values.push_back(value);
  }
  return values;
}

Record decode_sample(Cursor& cursor, const RecordLayout& layout) {
  constexpr std::uint64_t kFieldsBeforeWeight = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                                                PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                                                PERF_SAMPLE_STACK_USER;
  const auto has = [&](std::uint64_t bit) { return (layout.sample_type & bit) != 0; };
  Record record;
  SampleRecord sample;

  if (has(PERF_SAMPLE_IDENTIFIER)) sample.id = cursor.take<EventId>();
  cursor.skip_fields(layout.sample_type & PERF_SAMPLE_IP);
  if (has(PERF_SAMPLE_TID)) {
    record.pid = cursor.take<Pid>();
    record.tid = cursor.take<Tid>();
  }
  if (has(PERF_SAMPLE_TIME)) record.time_ns = cursor.take<std::uint64_t>();
  cursor.skip_fields(layout.sample_type & PERF_SAMPLE_ADDR);
  if (has(PERF_SAMPLE_ID)) sample.id = cursor.take<EventId>();
  cursor.skip_fields(layout.sample_type & PERF_SAMPLE_STREAM_ID);
  if (has(PERF_SAMPLE_CPU)) {
    sample.cpu = cursor.take<Cpu>();
    cursor.take<std::uint32_t>();
  }
  if (has(PERF_SAMPLE_PERIOD)) sample.period = cursor.take<std::uint64_t>();
  if (has(PERF_SAMPLE_READ)) sample.values = take_values(cursor, layout.read_format, sample.id);

  if (has(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC) && has(kFieldsBeforeWeight))
    throw Error("cannot find the weight in a sample that has stacks, registers or raw data");
  if (has(PERF_SAMPLE_WEIGHT_TYPE)) sample.weight = cursor.take<std::uint64_t>();
  if (has(PERF_SAMPLE_DATA_SRC)) sample.data_source = cursor.take<std::uint64_t>();
  record.body = std::move(sample);
  return record;
}

// A record other than a sample ends with some of a sample's fields. Takes them off `body`, and
// returns a record with the task and the time.
Record take_trailer(Cursor& body, std::uint64_t sample_type) {
  constexpr std::uint64_t kTrailerFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                           PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                           PERF_SAMPLE_IDENTIFIER;
  Cursor rest = body;
  rest.skip_fields(sample_type & kTrailerFields);
  Cursor trailer = body;
  body = Cursor(trailer.take_bytes(rest.left()));

  Record record;
  if ((sample_type & PERF_SAMPLE_TID) != 0) {
    record.pid = trailer.take<Pid>();
    record.tid = trailer.take<Tid>();
  }
  if ((sample_type & PERF_SAMPLE_TIME) != 0) record.time_ns = trailer.take<std::uint64_t>();
  return record;
}

}  // namespace

std::optional<Record> decode_record(std::span<const std::byte> bytes, const RecordLayout& layout) {
  Cursor cursor(bytes);
  const std::uint32_t type = cursor.take<perf_event_header>().type;
  if (type == PERF_RECORD_SAMPLE) return decode_sample(cursor, layout);

  Record record = take_trailer(cursor, layout.sample_type);
  switch (type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      record.pid = cursor.take<Pid>();
      cursor.take<Pid>();
      record.tid = cursor.take<Tid>();
      const Tid parent = cursor.take<Tid>();
      if (type == PERF_RECORD_FORK)
        record.body = ForkRecord{parent};
      else
        record.body = ExitRecord{};
      return record;
    }
    case PERF_RECORD_COMM: {
      record.pid = cursor.take<Pid>();
      record.tid = cursor.take<Tid>();
      const std::span<const std::byte> name = cursor.take_bytes(cursor.left());
      record.body = CommRecord{Comm({reinterpret_cast<const char*>(name.data()), name.size()})};
      return record;
    }
    case PERF_RECORD_LOST:
      cursor.take<EventId>();
      [[fallthrough]];
    case PERF_RECORD_LOST_SAMPLES:
      record.body = LostRecord{cursor.take<std::uint64_t>()};
      return record;
    case PERF_RECORD_THROTTLE:
      record.body = ThrottleRecord{};
      return record;
    default:
      return std::nullopt;
  }
}

}  // namespace perftally
