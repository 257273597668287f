#include "perfdata/file_writer.h"

#include <sys/utsname.h>

#include <utility>

namespace perftally {
namespace {

void put_count(std::string& bytes, std::size_t count) {
  append_bytes(bytes, static_cast<std::uint32_t>(count));
}

// Writes the string with its NUL, padded to 64 bytes.
void put_string(std::string& bytes, std::string text) {
  constexpr std::size_t kAlignment = 64;
  text.resize((text.size() / kAlignment + 1) * kAlignment);
  put_count(bytes, text.size());
  bytes += text;
}

std::string event_names(const std::vector<FileEvent>& events) {
  std::string bytes;
  put_count(bytes, events.size());
  put_count(bytes, sizeof(perf_event_attr));
  for (const FileEvent& event : events) {
    append_bytes(bytes, event.attr);
    put_count(bytes, event.ids.size());
    put_string(bytes, event.name);
    for (const EventId id : event.ids) append_bytes(bytes, id);
  }
  return bytes;
}

std::map<CpuLocation, CpuList> cpus_by(const Topology& topology, const Keys& keys) {
  std::map<CpuLocation, CpuList> units;
  for (const auto& [cpu, location] : topology.locations())
    units[location.restricted_to(keys)].push_back(cpu);
  return units;
}

void put_siblings(std::string& bytes, const Topology& topology, const Keys& keys) {
  const std::map<CpuLocation, CpuList> units = cpus_by(topology, keys);
  put_count(bytes, units.size());
  for (const auto& [location, cpus] : units) put_string(bytes, format_cpu_list(cpus));
}

std::string cpu_topology(const Topology& topology, int cpus) {
  std::string bytes;
  put_siblings(bytes, topology, {.socket = true});
  put_siblings(bytes, topology, {.core = true});
  for (int cpu = 0; cpu < cpus; ++cpu) {
    append_bytes(bytes, topology.location_of(Cpu{cpu}).core);
    append_bytes(bytes, topology.location_of(Cpu{cpu}).socket);
  }
  put_siblings(bytes, topology, {.die = true});
  for (int cpu = 0; cpu < cpus; ++cpu) append_bytes(bytes, topology.location_of(Cpu{cpu}).die);
  return bytes;
}

std::string numa_topology(const Topology& topology) {
  std::string bytes;
  const std::map<CpuLocation, CpuList> nodes = cpus_by(topology, {.node = true});
  put_count(bytes, nodes.size());
  for (const auto& [location, cpus] : nodes) {
    append_bytes(bytes, location.node);
    // The node's total and free memory are left at 0.
    bytes.append(2 * sizeof(std::uint64_t), '\0');
    put_string(bytes, format_cpu_list(cpus));
  }
  return bytes;
}

std::map<Feature, std::string> features_of(const std::vector<FileEvent>& events,
                                           const Topology& topology) {
  std::map<Feature, std::string> features;
  utsname host{};
  uname(&host);
  put_string(features[Feature::kHostname], host.nodename);
  put_string(features[Feature::kArchitecture], host.machine);
  features[Feature::kEventNames] = event_names(events);
  if (topology.locations().empty()) return features;

  const int cpus = raw(topology.locations().rbegin()->first) + 1;
  append_bytes(features[Feature::kCpuCount], cpus);
  put_count(features[Feature::kCpuCount], topology.locations().size());
  features[Feature::kCpuTopology] = cpu_topology(topology, cpus);
  features[Feature::kNumaTopology] = numa_topology(topology);
  return features;
}

}  // namespace

FileWriter::FileWriter(std::vector<FileEvent> events, Topology topology)
    : events_(std::move(events)), topology_(std::move(topology)) {
  pending_.resize(kFileHeaderSize);
  std::string attrs;
  for (FileEvent& event : events_) {
    // perf rejects a file that has a tracepoint without its format. These samples have no
    // tracepoint fields, so the event is written as that of an unknown PMU.
    if (event.attr.type == PERF_TYPE_TRACEPOINT) event.attr.type = INT32_MAX;
    append_bytes(attrs, event.attr);
    append_bytes(attrs, FileSection{pending_.size(), event.ids.size() * sizeof(EventId)});
    for (const EventId id : event.ids) append_bytes(pending_, id);
  }
  attrs_ = {pending_.size(), attrs.size()};
  pending_ += attrs;
}

void FileWriter::flush() {
  file_.append(pending_);
  pending_.clear();
}

void FileWriter::add(Bytes record) {
  constexpr std::size_t kPiece = std::size_t{1} << 18U;
  pending_ += as_text(record);
  round_has_records_ = true;
  if (pending_.size() >= kPiece) flush();
}

void FileWriter::add(std::uint32_t type, std::uint16_t misc, std::string_view body) {
  const auto size = static_cast<std::uint16_t>(sizeof(perf_event_header) + body.size());
  append_bytes(pending_, perf_event_header{type, misc, size});
  add(std::as_bytes(std::span(body)));
}

void FileWriter::end_round() {
  if (!round_has_records_) return;
  add(raw(ToolRecord::kFinishedRound), 0, {});
  round_has_records_ = false;
}

TempFile FileWriter::finish() && {
  // perf treats a file without data as unfinished, so always write one record.
  add(raw(ToolRecord::kFinishedRound), 0, {});
  flush();
  const FileSection data{attrs_.end(), file_.size() - attrs_.end()};
  const std::map<Feature, std::string> features = features_of(events_, topology_);
  std::array<std::uint64_t, 4> bitmap{};
  FileSection section{data.end() + features.size() * sizeof section, 0};
  for (const auto& [feature, bytes] : features) {
    bitmap.front() |= std::uint64_t{1} << raw(feature);
    section = {section.end(), bytes.size()};
    append_bytes(pending_, section);
  }
  for (const auto& [feature, bytes] : features) pending_ += bytes;
  flush();

  std::string header;
  for (const std::uint64_t word :
       {kFileMagic, kFileHeaderSize, std::uint64_t{sizeof(perf_event_attr) + sizeof(FileSection)}})
    append_bytes(header, word);
  for (const FileSection& part : {attrs_, data, FileSection{}}) append_bytes(header, part);
  append_bytes(header, bitmap);
  file_.overwrite(0, header);
  return std::move(file_);
}

}  // namespace perftally
