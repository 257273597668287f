#include "events/memory_events.h"

#include <algorithm>

#include "base/strings.h"

namespace perftally {
namespace {

constexpr std::string_view kIbs = "ibs_op";
constexpr std::uint64_t kEventAndUmask = 0xffff;

}  // namespace

std::optional<Event> loads_by_ibs(const std::vector<Pmu>& pmus) {
  for (const Pmu& pmu : pmus)
    if (const auto type = pmu.type(); type && pmu.name() == kIbs)
      return Event{.parts = {{.pmu = pmu.name(), .type = *type}},
                   .unit = "cycles",
                   .memory = Memory::kIbsLoads};
  return std::nullopt;
}

bool can_sample_loads(const std::vector<Pmu>& pmus) {
  return loads_by_ibs(pmus) ||
         std::ranges::any_of(pmus, [](const Pmu& pmu) { return pmu.alias(kMemLoads).has_value(); });
}

// Loads are recognized by their code, because users also write them as terms. Stores are recognized
// by name, because on some processors mem-stores has the code of a plain store count.
void detect_memory_event(
    const std::function<std::optional<std::uint64_t>(std::string_view)>& config_of, Event& event) {
  PmuPart& part = event.parts.front();
  const auto is = [&](std::string_view alias) {
    const auto config = config_of(alias);
    return config && (*config & kEventAndUmask) == (part.config[0] & kEventAndUmask);
  };
  // From Sapphire Rapids on, a load's data source is correct only if this event leads the group.
  if (is(kMemLoads)) part.leader_config = config_of("mem-loads-aux");
  if (is(kMemLoads) || lower(event.name).find("mem-stores") != std::string::npos)
    event.memory = Memory::kPrecise;
}

void prepare_memory_events(EventGroup& group) {
  const Event& leader = group.events.front();
  for (Event& event : group.events) {
    if (event.memory == Memory::kPrecise && event.modifiers.precise == 0)
      event.modifiers.max_precise = true;
    for (PmuPart& part : event.parts)
      for (const PmuPart& first : leader.parts)
        if (part.pmu == first.pmu && part.leader_config == first.config[0])
          part.leader_config.reset();
  }
}

bool needs_pebs_to_count(const Event& event) {
  // MEM_INST_RETIRED.ALL_STORES, which is mem-stores from Haswell to Ice Lake.
  constexpr std::uint64_t kAllStores = 0x82d0;
  return event.memory == Memory::kPrecise &&
         (event.parts.front().config[0] & kEventAndUmask) != kAllStores;
}

SampleRate rate_for_pmu(const Event& event, SampleRate rate) {
  constexpr std::uint64_t kStep = 16;
  if (event.is_ibs() && rate.kind == SampleRate::Kind::kPeriod)
    rate.value = std::max(rate.value / kStep, std::uint64_t{1}) * kStep;
  return rate;
}

}  // namespace perftally
