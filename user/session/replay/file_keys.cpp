#include "session/replay/file_keys.h"

#include <fmt/core.h>

#include <array>

namespace perftally {
namespace {

// The numbers of the later aggregation modes differ between versions of perf, so take those modes
// from the recorded command line.
Keys stat_keys(const PerfDataInfo& file_info) {
  constexpr std::array kStableModes{Keys{.cpu = true}, Keys{}, Keys{.socket = true},
                                    Keys{.die = true}};
  const std::uint64_t mode = file_info.stat->aggregation;
  for (const char* key : {"core", "node", "thread"})
    for (const std::string& word : file_info.command_line)
      if (mode >= 3 && word == fmt::format("--per-{}", key)) return parse_keys(key);
  if (mode < kStableModes.size()) return kStableModes[mode];
  if (file_info.cpus.empty()) return {.thread = true};
  // These are the numbers of perf 6.9 and later.
  constexpr std::uint64_t kByCore = 6;
  constexpr std::uint64_t kByNode = 9;
  return {
      .cpu = mode != kByCore && mode != kByNode, .core = mode == kByCore, .node = mode == kByNode};
}

std::optional<Error> missing_data_error(const Recording& recording, const Keys& keys) {
  const PerfDataInfo& file_info = recording.file_info();
  const auto missing = [&](std::string_view what, const std::string& hint) {
    return Error(fmt::format("{} does not say {}", recording.name(), what), hint);
  };
  if ((keys.show_socket() && file_info.cpu_infos.empty()) || (keys.node && file_info.nodes.empty()))
    return missing(keys.node ? "which node each CPU is on" : "which socket each CPU is on",
                   "use --by cpu; perf writes the topology last, and not into every pipe");
  if (keys.mem && (file_info.stat || !file_info.any_event_has(PERF_SAMPLE_DATA_SRC)))
    return missing("which memory level served each load",
                   "record with `perf mem record` or `perf record -d`");
  if (keys.cgroup)
    return Error("perftally does not read the cgroups in a perf.data file",
                 "use other keys, or record with `perftally record --by cgroup`");
  if (!file_info.stat || !keys.need_task()) return std::nullopt;
  if (file_info.threads.empty() || file_info.threads.front().first == kAnyTask)
    return missing("which threads caused its counts", "use --by cpu, or `perf stat --per-thread`");
  if (keys.process) return missing("which process each thread belongs to", "use --by thread");
  return std::nullopt;
}

}  // namespace

Keys recorded_keys(const Recording& recording) {
  if (!recording.file_info().stat) return {.thread = true};
  const Keys keys = stat_keys(recording.file_info());
  return missing_data_error(recording, keys) ? Keys{.cpu = keys.need_cpu()} : keys;
}

void require_keys(const Recording& recording, const Keys& keys) {
  if (const auto missing = missing_data_error(recording, keys)) throw Error(*missing);
}

void require_code(const Recording& recording) {
  const PerfDataInfo& file_info = recording.file_info();
  if (file_info.stat || !file_info.any_event_has(PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN))
    throw Error(fmt::format("{} does not say in which code its events happened", recording.name()),
                "use other keys and formats, or record with `perf record -g`");
}

Error missing_cpu_error(const Recording& recording) {
  return Error(fmt::format("{} does not say on which CPU its events happened", recording.name()),
               recording.file_info().stat
                   ? "use other keys, or record with `perf stat record -a`"
                   : "use other keys, or record with `perf record --sample-cpu`");
}

}  // namespace perftally
