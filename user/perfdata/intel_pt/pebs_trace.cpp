#include "perfdata/intel_pt/pebs_trace.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

namespace perftally {
namespace {

static_assert(std::is_trivially_copyable_v<PebsSample>);

// The file controls the keys of the maps, so their sizes are limited.
constexpr std::size_t kMaxTraceRings = 16384;
constexpr std::size_t kMaxTraceMapEntries = 65536;

// Sorts a sample after the records that name its thread.
constexpr std::uint64_t kUnknownTraceTime = std::numeric_limits<std::int64_t>::max();

// Indexes into the private words of the AUXTRACE_INFO.
enum PtInfoWord : std::size_t {
  kPtTimeShift = 1,
  kPtTimeMultiplier = 2,
  kPtTimeZero = 3,
  kPtHasTimeZero = 4,
  kPtHasSwitches = 7,
  kPtIsSnapshots = 8,
  kPtIsPerCpu = 9,
};

bool writes_into_trace(const FileEvent& event) {
  return event.attr.aux_output != 0;
}

template <class Map>
void set_unless_full(Map& map, const typename Map::key_type& key, typename Map::mapped_type value) {
  if (map.size() < kMaxTraceMapEntries || map.contains(key)) map[key] = value;
}

// The TSC nearest to `reference` that has these low 56 bits.
std::uint64_t widen_tsc(std::uint64_t low, std::uint64_t reference) {
  if (reference == 0) return low;
  const std::int64_t distance = static_cast<std::int64_t>((low - reference) << 8) >> 8;
  return reference + static_cast<std::uint64_t>(distance);
}

constexpr std::uint64_t hit_in(std::uint64_t level) {
  return PERF_MEM_S(LVL, HIT) | level << PERF_MEM_LVLNUM_SHIFT;
}

constexpr std::uint64_t level_of_pebs_source(std::uint64_t code) {
  constexpr std::uint64_t kRemote = PERF_MEM_S(REMOTE, REMOTE);
  switch (code) {
    case 0x0:
      return PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVLNUM, L3);
    case 0x1:
      return hit_in(PERF_MEM_LVLNUM_L1);
    case 0x2:
      return hit_in(PERF_MEM_LVLNUM_LFB);
    case 0x3:
      return hit_in(PERF_MEM_LVLNUM_L2);
    case 0x9:
      return hit_in(PERF_MEM_LVLNUM_L3) | kRemote;
    case 0xa:
      return hit_in(PERF_MEM_LVLNUM_RAM);
    // Gracemont and Crestmont, which have these events, differ on these two.
    case 0xb:
    case 0xc:
      return 0;
    case 0xd:
      return hit_in(PERF_MEM_LVLNUM_RAM) | kRemote;
    case 0xe:
      return hit_in(PERF_MEM_LVLNUM_NA) | PERF_MEM_S(LVL, IO);
    case 0xf:
      return hit_in(PERF_MEM_LVLNUM_NA) | PERF_MEM_S(LVL, UNC);
    default:
      return hit_in(PERF_MEM_LVLNUM_L3);
  }
}

// Returns the weight in the layout that `attr` asks for, or 0 if it asks for none.
std::uint64_t pebs_weight(const PebsItems& items, const perf_event_attr& attr) {
  // No access takes 2^32 cycles, so upper bits mean the layout with two latencies: bits 47:32 are
  // `weight`, and bits 15:0 are `ins_lat`.
  const bool has_two = items.latency >> 32 != 0;
  std::uint64_t access = has_two ? items.latency >> 32 & 0xffff : items.latency;
  const std::uint64_t instruction = has_two ? items.latency & 0xffff : 0;
  // The low half is the cycles that a transaction took.
  if (access == 0) access = items.transaction & 0xffffffff;

  if ((attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT) != 0) return access | instruction << 32;
  return (attr.sample_type & PERF_SAMPLE_WEIGHT) != 0 ? access : 0;
}

// Returns the operation and the memory level, or 0 if the event has no data source.
std::uint64_t pebs_data_source(const PebsItems& items, const perf_event_attr& attr) {
  // Memory levels are decoded only for these two events of Atom cores.
  constexpr std::uint64_t kLoadLatency = 0x05d0;
  constexpr std::uint64_t kStoreLatency = 0x06d0;
  const std::uint64_t code = attr.type == PERF_TYPE_RAW ? attr.config & 0xffff : 0;
  if ((attr.sample_type & PERF_SAMPLE_DATA_SRC) == 0 || !items.source) return 0;
  if (code != kLoadLatency && code != kStoreLatency) return 0;
  return (code == kLoadLatency ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE)) |
         level_of_pebs_source(*items.source & 0xf);
}

}  // namespace

PebsTrace::PebsTrace(const PerfDataInfo& file_info, std::span<const std::uint64_t> info)
    : file_info_(file_info) {
  const auto word = [&](PtInfoWord index) { return index < info.size() ? info[index] : 0; };
  if (word(kPtHasTimeZero) != 0 && word(kPtTimeShift) < 64)
    clock_ = {word(kPtTimeShift), word(kPtTimeMultiplier), word(kPtTimeZero)};
  has_switches_ = word(kPtHasSwitches) != 0;
  is_snapshots_ = word(kPtIsSnapshots) != 0;
  is_per_cpu_ = word(kPtIsPerCpu) != 0;

  const std::vector<FileEvent>& events = file_info.events;
  if (std::ranges::count_if(events, writes_into_trace) == 1)
    only_event_ = std::ranges::find_if(events, writes_into_trace)->ids.front();
}

bool PebsTrace::is_wanted(const PerfDataInfo& file_info) {
  return std::ranges::any_of(file_info.events, writes_into_trace);
}

void PebsTrace::begin(const AuxBuffer& buffer) {
  const auto known = rings_.find(buffer.ring);
  if (known == rings_.end()) {
    ring_ = rings_.size() < kMaxTraceRings ? &rings_[buffer.ring] : nullptr;
    if (ring_ == nullptr)
      ++lost_;
    else
      ring_->buffer = buffer;
    return;
  }

  ring_ = &known->second;
  // A buffer's size is rounded up to 8 bytes, and the next one's offset is not.
  const std::uint64_t padding = ring_->buffer.offset + ring_->size - buffer.offset;
  // A snapshot's offset does not count the times that the ring has wrapped.
  if (is_snapshots_)
    ring_->scanner.begin_snapshot();
  else if (padding >= 8 || !ring_->scanner.resume(padding))
    ring_->scanner.skip_gap();
  ring_->buffer = buffer;
  ring_->size = 0;
}

void PebsTrace::scan(std::span<const std::byte> piece,
                     const std::function<void(const PebsSample&)>& emit) {
  if (ring_ == nullptr) return;
  const AuxBuffer& buffer = ring_->buffer;
  ring_->size += piece.size();
  ring_->scanner.scan(piece, [&](const PebsItems& items) {
    emit({time_of(items, buffer.reference), buffer.tid, buffer.cpu, items});
  });
}

// `reference` is the TSC at which perf copied the buffer.
std::uint64_t PebsTrace::time_of(const PebsItems& items, std::uint64_t reference) const {
  std::uint64_t tsc = items.tsc;
  if (tsc == 0 && items.trace_tsc != 0) tsc = widen_tsc(items.trace_tsc, reference);
  if (tsc == 0 || clock_.multiplier == 0) return kUnknownTraceTime;

  // In two parts, as the whole product would overflow.
  const std::uint64_t high = tsc >> clock_.shift;
  const std::uint64_t low = tsc - (high << clock_.shift);
  return clock_.zero + high * clock_.multiplier + (low * clock_.multiplier >> clock_.shift);
}

void PebsTrace::follow(const Record& record) {
  last_time_ns_ = std::max(last_time_ns_, record.time_ns);
  const auto* running = std::get_if<RunningRecord>(&record.body);
  if (running != nullptr && running->cpu != kAnyCpu)
    set_unless_full(running_, running->cpu, {record.pid, record.tid});
  if (const auto* slot = std::get_if<CounterSlotRecord>(&record.body)) note_slot(record, *slot);

  const bool names_thread = running != nullptr || std::holds_alternative<CommRecord>(record.body) ||
                            std::holds_alternative<ForkRecord>(record.body) ||
                            std::holds_alternative<ExitRecord>(record.body);
  if (names_thread && !has_switches_ && record.tid != kAnyTask)
    set_unless_full(processes_, record.tid, record.pid);
}

void PebsTrace::note_slot(const Record& record, const CounterSlotRecord& slot) {
  const auto found = file_info_.counters.find(slot.id);
  if (found == file_info_.counters.end()) return;
  const FileCounter& counter = found->second;
  if (!writes_into_trace(file_info_.events[counter.event])) return;

  const Cpu cpu = slot.cpu != kAnyCpu ? slot.cpu : counter.cpu;
  const Tid tid = counter.tid.value_or(kAnyTask) != kAnyTask ? *counter.tid : record.tid;
  set_unless_full(slots_, {is_per_cpu_ ? raw(cpu) : raw(tid), slot.slot}, slot.id);
}

PebsTrace::Task PebsTrace::task_of(const PebsSample& sample) const {
  // A per-CPU ring buffer has the command's tid, though it holds the command's children too.
  if (sample.tid != kAnyTask && !has_switches_) {
    const auto process = processes_.find(sample.tid);
    return {process == processes_.end() ? Pid{-1} : process->second, sample.tid};
  }
  const auto running = running_.find(sample.cpu);
  if (running == running_.end() || sample.time_ns == kUnknownTraceTime) return {};
  return running->second;
}

std::vector<EventId> PebsTrace::ids_of(const PebsSample& sample) {
  if (only_event_) return {*only_event_};

  std::vector<EventId> ids;
  const std::int32_t owner = is_per_cpu_ ? raw(sample.cpu) : raw(sample.tid);
  for (std::uint64_t rest = sample.items.counters; rest != 0; rest &= rest - 1) {
    const auto slot = slots_.find({owner, std::countr_zero(rest)});
    if (slot != slots_.end()) ids.push_back(slot->second);
  }
  if (ids.empty() || std::ssize(ids) < std::popcount(sample.items.counters)) ++lost_;
  return ids;
}

void PebsTrace::deliver(const PebsSample& sample, const std::function<void(const Record&)>& emit) {
  const Task task = task_of(sample);
  const PebsItems& items = sample.items;
  const std::uint64_t time_ns =
      sample.time_ns == kUnknownTraceTime ? last_time_ns_ : sample.time_ns;
  const std::uint16_t mode =
      items.address >> 63 != 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

  for (const EventId id : ids_of(sample)) {
    const auto counter = file_info_.counters.find(id);
    if (counter == file_info_.counters.end()) continue;
    const perf_event_attr& attr = file_info_.events[counter->second.event].attr;
    emit({time_ns, task.pid, task.tid,
          SampleRecord{.id = id,
                       .cpu = sample.cpu,
                       // For an event that samples at a frequency, the trace does not record the
                       // periods.
                       .period = attr.freq != 0 ? 0 : attr.sample_period,
                       .weight = pebs_weight(items, attr),
                       .data_source = pebs_data_source(items, attr),
                       .address = items.address,
                       .mode = mode}});
  }
}

std::uint64_t PebsTrace::lost() const {
  std::uint64_t sum = lost_;
  for (const auto& [number, ring] : rings_)
    sum += ring.scanner.lost() + (ring.scanner.is_inside_record() ? 1 : 0);
  return sum;
}

}  // namespace perftally
