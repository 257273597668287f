#include "perfdata/tool_records.h"

#include <cmath>

namespace perftally {
namespace {

std::byte reversed_bits(std::byte bits) {
  std::byte reversed{};
  for (int bit = 0; bit < 8; ++bit) reversed |= (bits >> bit & std::byte{1}) << (7 - bit);
  return reversed;
}

// Swaps only the fields that perftally reads.
void swap_attr(perf_event_attr& attr) {
  for (auto* field : {&attr.type, &attr.bp_type}) *field = byte_swap(*field);
  for (auto* field : {&attr.config, &attr.sample_period, &attr.sample_type, &attr.read_format,
                      &attr.config1, &attr.branch_sample_type, &attr.sample_regs_user})
    *field = byte_swap(*field);

  // The other byte order allocates bit fields from the other end of each byte.
  const std::size_t flags = offsetof(perf_event_attr, read_format) + sizeof attr.read_format;
  for (std::byte& bits : std::as_writable_bytes(std::span(&attr, 1)).subspan(flags, 8))
    bits = reversed_bits(bits);
  // precise_ip is a two-bit number, so undo the reversal of its bits.
  if (attr.precise_ip == 1 || attr.precise_ip == 2) attr.precise_ip ^= 3U;
}

void take_event(Cursor& body, PerfDataInfo& file_info) {
  Cursor head = body;
  head.take<std::uint32_t>();
  const auto size = head.take<std::uint32_t>();
  const perf_event_attr attr = take_attr(body, size == 0 ? PERF_ATTR_SIZE_VER0 : size);
  file_info.add_event(attr, body.take_all<EventId>());
}

void take_id_index(Cursor& body, PerfDataInfo& file_info) {
  for (auto left = body.take<std::uint64_t>(); left > 0; --left) {
    const auto counter = file_info.counters.find(body.take<EventId>());
    body.take<std::uint64_t>();
    const auto cpu = static_cast<Cpu>(body.take<std::uint64_t>());
    const auto tid = static_cast<Tid>(body.take<std::uint64_t>());
    if (counter == file_info.counters.end()) continue;
    counter->second.cpu = cpu;
    counter->second.tid = tid;
  }
}

// Reads a CPU map, which is a list, a mask or a range. The entry for "any CPU" is dropped.
CpuList take_cpu_map(Cursor& body) {
  enum : std::uint16_t { kList, kMask, kRange };
  CpuList cpus;
  const auto add = [&](std::size_t cpu) {
    if (cpu < kMaxCpus) cpus.push_back(static_cast<Cpu>(cpu));
  };
  const auto kind = body.take<std::uint16_t>();
  const std::size_t count = body.take<std::uint16_t>();
  if (kind == kList) {
    for (std::size_t index = 0; index < count; ++index) add(body.take<std::uint16_t>());
  } else if (kind == kMask) {
    const bool wide = body.take<std::uint16_t>() == sizeof(std::uint64_t);
    if (wide) body.take<std::uint32_t>();
    const std::size_t bits = wide ? 64 : 32;
    for (std::size_t index = 0; index < count; ++index) {
      const std::uint64_t word = wide ? body.take<std::uint64_t>() : body.take<std::uint32_t>();
      for (std::size_t bit = 0; bit < bits; ++bit)
        if ((word >> bit & 1U) != 0) add(index * bits + bit);
    }
  } else if (kind == kRange) {
    const std::size_t first = body.take<std::uint16_t>();
    const std::size_t last = std::min<std::size_t>(body.take<std::uint16_t>(), kMaxCpus);
    for (std::size_t cpu = first; cpu <= last; ++cpu) add(cpu);
  }
  return cpus;
}

void take_update(Cursor& body, PerfDataInfo& file_info) {
  enum : std::uint64_t { kUnit, kScale, kName, kCpus };
  const auto kind = body.take<std::uint64_t>();
  const FileCounter* counter = file_info.find(body.take<EventId>());
  if (counter == nullptr) return;
  FileEvent& event = file_info.events[counter->event];
  if (kind == kUnit) event.unit = body.take_text(body.left());
  if (kind == kScale) event.scale = body.take<double>();
  if (kind == kName) event.name = body.take_text(body.left());
  if (kind == kCpus) event.cpus = take_cpu_map(body);
  constexpr double kMaxScale = 1e100;
  if (std::isnan(event.scale) || event.scale <= 0 || event.scale > kMaxScale)
    throw Malformed("no event has such a scale");
}

void take_threads(Cursor& body, PerfDataInfo& file_info) {
  constexpr std::size_t kCommSize = 16;
  file_info.threads.clear();
  for (auto left = body.take<std::uint64_t>(); left > 0; --left) {
    const auto tid = static_cast<Tid>(body.take<std::uint64_t>());
    file_info.threads.emplace_back(tid, Comm(body.take_text(kCommSize)));
  }
}

void take_stat_setup(Cursor& body, PerfDataInfo& file_info) {
  enum : std::uint64_t { kAggregation, kInterval };
  StatSetup& setup = file_info.stat.emplace();
  for (auto left = body.take<std::uint64_t>(); left > 0; --left) {
    const auto term = body.take<std::uint64_t>();
    const auto value = body.take<std::uint64_t>();
    if (term == kAggregation) setup.aggregation = value;
    if (term == kInterval) setup.interval_ms = value;
  }
}

// Before version 5.17, perf wrote the CPU's index in the event's list instead of its number. Ids
// are ordered by CPU and then by thread, so the id's position gives that index too.
Cpu stat_cpu(Cpu written, const FileCounter& counter, const PerfDataInfo& file_info) {
  const FileEvent& event = file_info.events[counter.event];
  const std::size_t threads = std::max<std::size_t>(file_info.threads.size(), 1);
  // The list of -C replaces an event's own.
  const bool is_on_own_cpus = event.cpus && event.ids.size() != file_info.cpus.size() * threads;
  const CpuList& cpus = is_on_own_cpus ? *event.cpus : file_info.cpus;
  const std::size_t cpu_index = counter.position / threads;
  if (cpus.empty() && !file_info.threads.empty() && file_info.threads.front().first != kAnyTask)
    return kAnyCpu;
  const bool is_index =
      event.ids.size() == cpus.size() * threads && written == static_cast<Cpu>(cpu_index);
  return is_index ? cpus[cpu_index] : written;
}

}  // namespace

perf_event_attr take_attr(Cursor& cursor, std::uint64_t size) {
  if (size < PERF_ATTR_SIZE_VER0) throw Malformed("it is too short for an event's attributes");
  const Bytes bytes = cursor.take_bytes(size);
  perf_event_attr attr{};
  std::memcpy(&attr, bytes.data(), std::min(sizeof attr, bytes.size()));
  if (cursor.swapped()) swap_attr(attr);
  attr.size = sizeof attr;
  return attr;
}

void take_description(ToolRecord type, Cursor body, PerfDataInfo& file_info) {
  if (type == ToolRecord::kAttr) take_event(body, file_info);
  if (type == ToolRecord::kIdIndex) take_id_index(body, file_info);
  if (type == ToolRecord::kEventUpdate) take_update(body, file_info);
  if (type == ToolRecord::kThreadMap) take_threads(body, file_info);
  if (type == ToolRecord::kCpuMap) file_info.cpus = take_cpu_map(body);
  if (type == ToolRecord::kStatConfig) take_stat_setup(body, file_info);
}

Record decode_stat(Cursor body, const PerfDataInfo& file_info) {
  StatRecord stat{.id = body.take<EventId>(), .cpu = body.take<Cpu>()};
  const auto thread = body.take<std::uint32_t>();
  stat.reading = {body.take<std::uint64_t>(), body.take<std::uint64_t>(),
                  body.take<std::uint64_t>()};
  if (const FileCounter* counter = file_info.find(stat.id))
    stat.cpu = stat_cpu(stat.cpu, *counter, file_info);
  return {.pid = Pid{-1},
          .tid = thread < file_info.threads.size() ? file_info.threads[thread].first : kAnyTask,
          .body = stat};
}

Record decode_stat_round(Cursor body) {
  body.take<std::uint64_t>();
  return {.time_ns = body.take<std::uint64_t>(), .body = StatRoundRecord{}};
}

}  // namespace perftally
