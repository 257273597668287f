#include "events/parse/encoder.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "events/memory_events.h"
#include "events/parse/terms.h"

namespace perftally {

std::vector<Event> EventEncoder::on_pmus(const EventSyntax& syntax, const EventSources::Pmus& pmus,
                                         bool bare_alias) const {
  std::vector<Event> events;
  std::optional<Error> first_error;
  for (const Pmu* pmu : pmus) {
    try {
      events.push_back(on_pmu(syntax, pmu, bare_alias));
    } catch (const Error& error) {
      if (bare_alias) throw;
      if (!first_error) first_error = error;
    }
  }
  if (events.empty()) throw Error(first_error.value());
  return events;
}

PmuPart EventEncoder::part_on(const Pmu& pmu, const Word& name) const {
  const auto type = pmu.type();
  if (!type) throw error_at(text_, name.at, fmt::format("sysfs has no type for {}", pmu.name()));
  PmuPart part{.pmu = pmu.name(), .type = *type};
  if (!pmu.is_core()) part.cpus = pmu.cpumask();
  part.has_cpumask = part.cpus.has_value();
  if (sources_.is_hybrid() && pmu.is_core()) part.cpus = pmu.cpus();
  return part;
}

Event EventEncoder::on_pmu(const EventSyntax& syntax, const Pmu* pmu, bool bare,
                           const EventEncoding* encoding) const {
  const PmuPart part = pmu != nullptr ? part_on(*pmu, syntax.name) : PmuPart{"cpu", PERF_TYPE_RAW};
  Event event{.name = syntax.text, .parts = {part}};
  Terms terms(text_, syntax, pmu, event);
  if (encoding != nullptr) {
    event.modifiers = encoding->modifiers;
    event.rate = encoding->rate;
    terms.apply_alias(encoding->alias, syntax.name);
  } else if (bare) {
    terms.apply_bare_alias(syntax.name, sampling_);
  }
  terms.apply_user_terms();
  if (pmu != nullptr && pmu->is_core() && event.type() == part.type)
    detect_memory_event([&](std::string_view alias) { return config_of(*pmu, alias); }, event);
  event.names_pmu = !bare && event.name == syntax.text;
  event.uncore = part.has_cpumask || event.per_package || event.snapshot;
  return event;
}

std::optional<std::uint64_t> EventEncoder::config_of(const Pmu& pmu, std::string_view alias) const {
  if (!pmu.alias(alias)) return std::nullopt;
  Event event{.parts = {{}}};
  Terms(text_, {}, &pmu, event).apply_bare_alias({std::string(alias)}, false);
  return event.parts.front().config[0];
}

std::vector<PmuPart> EventEncoder::builtin_parts(const BuiltinEvent& builtin) const {
  const PmuPart plain{.pmu = "software", .type = builtin.type, .config = {builtin.config}};
  if (builtin.type == PERF_TYPE_SOFTWARE) return {plain};

  const EventSources::Pmus& cores = sources_.cores();
  std::vector<PmuPart> parts(std::max<std::size_t>(cores.size(), 1), plain);
  parts.front().pmu = cores.empty() ? "cpu" : cores.front()->name();
  for (std::size_t at = 0; sources_.is_hybrid() && at < parts.size(); ++at) {
    const Pmu& pmu = *cores[at];
    parts[at].pmu = pmu.name();
    parts[at].cpus = pmu.cpus();
    if (builtin.type == PERF_TYPE_RAW)
      parts[at].type = pmu.type().value_or(PERF_TYPE_RAW);
    else
      parts[at].config[0] |= std::uint64_t{pmu.type().value_or(0)} << PERF_PMU_TYPE_SHIFT;
  }
  return parts;
}

}  // namespace perftally
