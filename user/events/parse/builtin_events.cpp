#include "events/parse/builtin_events.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/strings.h"

namespace perftally {
namespace {

// Entry N of a table lists the names of the kernel's constant N, with the canonical name first.
using Spellings = std::span<const std::string_view>;

constexpr auto kHardware = std::to_array<std::string_view>({
    "cycles cpu-cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend idle-cycles-frontend",
    "stalled-cycles-backend idle-cycles-backend",
    "ref-cycles",
});
static_assert(kHardware.size() == PERF_COUNT_HW_REF_CPU_CYCLES + 1);

constexpr auto kSoftware = std::to_array<std::string_view>({
    "cpu-clock",
    "task-clock",
    "page-faults faults",
    "context-switches cs",
    "cpu-migrations migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
});
static_assert(kSoftware.size() == PERF_COUNT_SW_CGROUP_SWITCHES + 1);

constexpr auto kCaches = std::to_array<std::string_view>({
    "L1-dcache l1-d l1d L1-data",
    "L1-icache l1-i l1i L1-instruction",
    "LLC L2",
    "dTLB d-tlb Data-TLB",
    "iTLB i-tlb Instruction-TLB",
    "branch bpu btb bpc",
    "node",
});
static_assert(kCaches.size() == PERF_COUNT_HW_CACHE_NODE + 1);

constexpr auto kOperations = std::to_array<std::string_view>({
    "loads load read",
    "stores store write",
    "prefetches prefetch speculative-read speculative-load",
});

constexpr auto kResults =
    std::to_array<std::string_view>({"refs reference ops access", "misses miss"});

// Removes one name of the table, and the dash after it, from the front of `rest`.
std::optional<std::uint64_t> take_part(std::string_view& rest, Spellings table) {
  for (std::size_t index = 0; index < table.size(); ++index) {
    for (const std::string_view spelling : split(table[index], " ")) {
      const std::size_t size = spelling.size();
      if (!equals_ignore_case(rest.substr(0, size), spelling)) continue;
      if (rest.size() > size && (rest[size] != '-' || rest.size() == size + 1)) continue;
      rest.remove_prefix(std::min(size + 1, rest.size()));
      return index;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> find_whole(std::string_view name, Spellings table) {
  const auto index = take_part(name, table);
  return name.empty() ? index : std::nullopt;
}

// Instruction-side caches have no stores, and among them only L1I has prefetches.
bool cache_supports(std::uint64_t cache, std::uint64_t operation) {
  if (cache == PERF_COUNT_HW_CACHE_L1I) return operation != PERF_COUNT_HW_CACHE_OP_WRITE;
  if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
    return operation == PERF_COUNT_HW_CACHE_OP_READ;
  return true;
}

// Parses the cache, then the operation and the result in either order. Those two default to loads
// and accesses.
std::optional<std::uint64_t> cache_config(std::string_view rest) {
  const auto cache = take_part(rest, kCaches);
  if (!cache) return std::nullopt;
  auto operation = take_part(rest, kOperations);
  const auto result = take_part(rest, kResults);
  if (!operation) operation = take_part(rest, kOperations);
  if (!rest.empty() || !cache_supports(*cache, operation.value_or(0))) return std::nullopt;
  return *cache | operation.value_or(0) << 8U | result.value_or(0) << 16U;
}

std::optional<std::string> canonical_name(Spellings table, std::uint64_t index) {
  if (index >= table.size()) return std::nullopt;
  return std::string(split(table[index], " ").front());
}

std::string cache_name(std::uint64_t cache, std::uint64_t operation, bool misses) {
  const std::vector<std::string_view> forms = split(kOperations[operation], " ");
  return fmt::format("{}-{}{}", *canonical_name(kCaches, cache), forms[misses ? 1 : 0],
                     misses ? "-misses" : "");
}

std::optional<std::uint64_t> raw_config(std::string_view name) {
  if (!equals_ignore_case(name.substr(0, 1), "r")) return std::nullopt;
  name.remove_prefix(equals_ignore_case(name.substr(1, 2), "0x") ? 3 : 1);
  return parse_digits(name, 16);
}

}  // namespace

std::optional<BuiltinEvent> builtin_event(std::string_view name) {
  if (const auto config = find_whole(name, kHardware)) return {{PERF_TYPE_HARDWARE, *config}};
  if (const auto config = find_whole(name, kSoftware)) return {{PERF_TYPE_SOFTWARE, *config}};
  if (const auto config = cache_config(name)) return {{PERF_TYPE_HW_CACHE, *config}};
  if (const auto config = raw_config(name)) return {{PERF_TYPE_RAW, *config}};
  return std::nullopt;
}

std::optional<std::string> builtin_name(const BuiltinEvent& event) {
  if (event.type == PERF_TYPE_HARDWARE) return canonical_name(kHardware, event.config);
  if (event.type == PERF_TYPE_SOFTWARE) return canonical_name(kSoftware, event.config);
  const std::uint64_t cache = event.config & 0xffU;
  const std::uint64_t operation = event.config >> 8U & 0xffU;
  const std::uint64_t result = event.config >> 16U;
  if (event.type != PERF_TYPE_HW_CACHE || cache >= kCaches.size() ||
      operation >= kOperations.size() || result >= kResults.size())
    return std::nullopt;
  return cache_name(cache, operation, result == PERF_COUNT_HW_CACHE_RESULT_MISS);
}

Tool tool_event(std::string_view name) {
  for (std::size_t index = 0; index < kToolNames.size(); ++index)
    if (equals_ignore_case(name, kToolNames[index])) return static_cast<Tool>(index + 1);
  return Tool::kNone;
}

std::vector<std::string> builtin_event_names() {
  std::vector<std::string> names;
  for (const Spellings table : {Spellings(kHardware), Spellings(kSoftware)})
    for (const std::string_view entry : table)
      for (const std::string_view spelling : split(entry, " ")) names.emplace_back(spelling);

  for (std::size_t cache = 0; cache < kCaches.size(); ++cache) {
    for (std::size_t operation = 0; operation < kOperations.size(); ++operation) {
      if (!cache_supports(cache, operation)) continue;
      names.push_back(cache_name(cache, operation, false));
      names.push_back(cache_name(cache, operation, true));
    }
  }
  return names;
}

}  // namespace perftally
