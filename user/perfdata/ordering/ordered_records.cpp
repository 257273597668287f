#include "perfdata/ordering/ordered_records.h"

#include <utility>

namespace perftally {
namespace {

// Marks a PebsSample in Label::event.
constexpr std::uint16_t kPebsSample = UINT16_MAX;
static_assert(kMaxFileEvents < kPebsSample);

// perf gives such timestamps to the sums of --off-cpu, which have no real time.
constexpr std::uint64_t kAfterTheEndNs = UINT64_MAX << 32U;

constexpr std::uint64_t kIdFields = PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER;

// perf synthesizes records with time 0 for the threads and mappings that existed before it started.
bool is_synthesized(const RawRecord& raw, const RecordLayout& layout, std::uint64_t time_ns) {
  return time_ns == 0 && layout.sample_id_all && (layout.sample_type & PERF_SAMPLE_TIME) != 0 &&
         (raw.type == PERF_RECORD_COMM || raw.type == PERF_RECORD_FORK || is_mapping(raw.type));
}

}  // namespace

std::uint32_t OrderedRecords::only_sampler() const {
  const auto samples = [](const FileEvent& event) {
    return !event.is_dummy() && event.attr.sample_period != 0;
  };
  const std::vector<FileEvent>& events = file_info_.events;
  const auto first = std::find_if(events.begin(), events.end(), samples);
  if (first == events.end() || std::any_of(first + 1, events.end(), samples))
    throw Malformed("it does not say which of the file's events it is of");
  return static_cast<std::uint32_t>(first - events.begin());
}

// Synthesized records have id 0, and the layout of the first event.
std::size_t OrderedRecords::event_of(const RawRecord& raw) {
  if (file_info_.events.empty()) throw Malformed("it comes before any event is declared");
  while (layouts_.size() < file_info_.events.size())
    layouts_.push_back(RecordLayout::of(file_info_.events[layouts_.size()].attr, swapped_));
  if (layouts_.size() == 1) return 0;

  const bool is_sample = raw.type == PERF_RECORD_SAMPLE;
  if (is_sample && !file_info_.events.front().has(kIdFields)) return only_sampler();
  const EventId id = peek_id(raw, layouts_.front());
  if (const FileCounter* counter = file_info_.find(id)) return counter->event;
  if (!is_sample || id == EventId{0}) return 0;
  ++unknown_id_samples_;
  return kMaxFileEvents;
}

// A record without a time keeps its position in its file. A synthesized record goes before all
// queued ones, because --overwrite and --tail-synthesize write those last.
[[gnu::flatten]] void OrderedRecords::add(const RawRecord& raw, std::uint64_t offset) {
  const std::size_t event = event_of(raw);
  if (event == kMaxFileEvents) return;
  std::uint64_t time_ns = peek_time(raw, layouts_[event]);
  if (is_synthesized(raw, layouts_[event], time_ns))
    time_ns = delivered_ns_;
  else if (time_ns == 0 || time_ns >= kAfterTheEndNs)
    time_ns = newest_ns_;
  newest_ns_ = std::max(newest_ns_, time_ns);
  if (time_ns < delivered_ns_) ++late_;
  queue_.push({time_ns, offset, static_cast<std::uint32_t>(files_.current()),
               static_cast<std::uint16_t>(event)},
              raw.bytes);
}

void OrderedRecords::add_trace(Bytes piece) {
  if (!pebs_) return;
  pebs_->scan(piece, [&](const PebsSample& sample) {
    queue_.push({.time_ns = sample.time_ns, .event = kPebsSample}, bytes_of(sample));
  });
}

// No record of the next round is older than the newest record of the previous round. Waiting one
// more round covers a record that the kernel was still writing or zstd was still buffering. AUX
// data may arrive at any time, so with PEBS nothing is delivered early.
void OrderedRecords::end_round() {
  const std::uint64_t flush_until_ns =
      std::exchange(round_ends_ns_[0], std::exchange(round_ends_ns_[1], newest_ns_));
  if (pebs_ || flush_until_ns == 0 || !queue_.is_worth_draining()) return;
  queue_.drain(flush_until_ns, [&](const TimeQueue::Label& label, Bytes bytes) {
    deliver(label, bytes);
    return true;
  });
}

void OrderedRecords::finish(const FileInput::ProgressCallback& on_progress) {
  // This is more records than fit in memory, so an interrupt only stops the reading of spilled
  // ones.
  constexpr std::uint64_t kRecordsPerCallback = TimeQueue::kDefaultMemoryBytes / 32;
  std::uint64_t records = 0;
  queue_.drain(UINT64_MAX, [&](const TimeQueue::Label& label, Bytes bytes) {
    deliver(label, bytes);
    return ++records % kRecordsPerCallback != 0 || on_progress();
  });
}

// Finds the id of a value that has none. A group's members follow their leader in the file, and all
// list their ids in the same order.
EventId OrderedRecords::id_by_position(std::uint32_t leader, const SampleRecord& sample,
                                       std::size_t member) const {
  const FileEvent& own = file_info_.events[leader];
  if (!own.has(kIdFields) && own.ids.size() > 1)
    throw Malformed("it does not say which of an event's counters it has read");
  const std::uint32_t position = file_info_.find(sample.id)->position;
  const std::size_t event = leader + member;
  if (event >= file_info_.events.size() || position >= file_info_.events[event].ids.size())
    throw Malformed("it reads more events than the file declares");
  return file_info_.events[event].ids[position];
}

void OrderedRecords::resolve_ids(std::uint32_t event, SampleRecord& sample) {
  const FileCounter* counter = sample.id != EventId{0} ? file_info_.find(sample.id) : nullptr;
  if (counter == nullptr) sample.id = file_info_.events[event].ids.front();
  if (counter != nullptr && sample.cpu == kAnyCpu) sample.cpu = counter->cpu;

  const bool has_ids = (layouts_[event].read_format & PERF_FORMAT_ID) != 0;
  for (std::size_t member = 0; member < sample.values.size(); ++member) {
    CounterValue& value = sample.values[member];
    if (!has_ids) value.id = id_by_position(event, sample, member);
    const FileCounter* read = file_info_.find(value.id);
    if (read == nullptr) ++unknown_id_samples_;
    if (read == nullptr || counter != nullptr || read->event != event) continue;
    sample.id = value.id;
    if (sample.cpu == kAnyCpu) sample.cpu = read->cpu;
  }
}

[[gnu::flatten]] void OrderedRecords::deliver(const TimeQueue::Label& label, Bytes bytes) {
  delivered_ns_ = std::max(delivered_ns_, label.time_ns);
  if (label.event == kPebsSample) {
    PebsSample sample;
    std::memcpy(&sample, bytes.data(), sizeof sample);
    return pebs_->deliver(sample, [&](const Record& record) { consume_(record, {}); });
  }
  try {
    RecordLayout& layout = layouts_[label.event];
    // In a pipe, an event's name comes after the event.
    const FileEvent& event = file_info_.events[label.event];
    layout.is_off_cpu = event.is_off_cpu() && event.has(PERF_SAMPLE_RAW);
    layout.with_code = file_info_.with_code;
    decode_record(RawRecord(bytes, swapped_), layout, record_);
    if (record_.time_ns >= kAfterTheEndNs) record_.time_ns = 0;
    if (auto* sample = std::get_if<SampleRecord>(&record_.body)) resolve_ids(label.event, *sample);
    if (pebs_) pebs_->follow(record_);
    consume_(record_, bytes);
  } catch (const Malformed& error) {
    throw damaged_record_error(files_.name_of(label.file), label.offset, error);
  }
}

}  // namespace perftally
