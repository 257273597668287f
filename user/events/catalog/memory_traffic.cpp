#include "events/catalog/memory_traffic.h"

#include <fmt/core.h>

#include "base/strings.h"

namespace perftally {

const TrafficName* traffic_name(std::string_view name) {
  for (const TrafficName& known : kTrafficNames)
    if (equals_ignore_case(known.name, name)) return &known;
  return nullptr;
}

std::vector<PmuAlias> traffic_on(const Pmu& pmu, const TrafficName& name) {
  // Each CAS command moves one cache line.
  constexpr double kLineBytes = 64;
  std::vector<PmuAlias> aliases;
  if (pmu_family(pmu.name()) != "uncore_imc") return aliases;
  if (auto whole = pmu.alias(name.alias)) {
    aliases.push_back(std::move(*whole));
  } else {
    // As on Granite Rapids and Sierra Forest.
    while (auto part = pmu.alias(fmt::format("{}_sch{}", name.alias, aliases.size())))
      aliases.push_back(std::move(*part));
  }
  for (PmuAlias& alias : aliases) {
    alias.unit = name.in_bytes ? "Bytes" : "";
    alias.scale = name.in_bytes ? kLineBytes : 1;
  }
  return aliases;
}

}  // namespace perftally
