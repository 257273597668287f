#include "events/memory.h"

#include <algorithm>

#include "base/strings.h"

namespace perftally {
namespace {

constexpr std::string_view kIbs = "ibs_op";

}  // namespace

std::optional<Event> loads_by_ibs(const std::vector<Pmu>& pmus) {
  for (const Pmu& pmu : pmus)
    if (const auto type = pmu.type(); type && pmu.name() == kIbs)
      return Event{.parts = {{.pmu = pmu.name(), .type = *type}}, .memory = Memory::kLoadsAmongAll};
  return std::nullopt;
}

bool can_sample_loads(const std::vector<Pmu>& pmus) {
  return loads_by_ibs(pmus) || std::any_of(pmus.begin(), pmus.end(), [](const Pmu& pmu) {
           return pmu.alias(kMemLoads).has_value();
         });
}

bool is_memory_alias(const Pmu& pmu, std::string_view alias) {
  return (same_letters(alias, kMemLoads) || same_letters(alias, "mem-stores")) && !pmu.cpumask();
}

// On Sapphire Rapids and its kin, the data source of a load is right only while this one counts.
std::optional<std::string_view> leader_alias(const Pmu& pmu, std::string_view alias) {
  constexpr std::string_view kAux = "mem-loads-aux";
  return same_letters(alias, kMemLoads) && pmu.alias(kAux) ? std::optional(kAux) : std::nullopt;
}

void prepare_memory_events(EventGroup& group) {
  const Event& leader = group.events.front();
  for (Event& event : group.events) {
    if (event.memory == Memory::kPrecise && event.modifiers.precise == 0)
      event.modifiers.most_precise = true;
    for (PmuPart& part : event.parts)
      for (const PmuPart& first : leader.parts)
        if (part.pmu == first.pmu && part.leader_config == first.config[0])
          part.leader_config.reset();
  }
}

SampleRate rate_for_pmu(const Event& event, SampleRate rate) {
  constexpr std::uint64_t kStep = 16;
  if (event.parts.front().pmu == kIbs && rate.kind == SampleRate::Kind::kPeriod)
    rate.value = std::max(rate.value / kStep, std::uint64_t{1}) * kStep;
  return rate;
}

}  // namespace perftally
