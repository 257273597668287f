// Computes the perf_event_attr type and config of an event on each PMU that can count it.
#pragma once

#include <optional>
#include <vector>

#include "events/catalog/event_sources.h"
#include "events/event.h"
#include "events/parse/builtin_events.h"
#include "events/parse/syntax.h"

namespace perftally {

// The encoding on one PMU of a name that sysfs does not list, such as a vendor's event name.
struct EventEncoding {
  // Null for a core event if sysfs shows no core PMU.
  const Pmu* pmu = nullptr;
  PmuAlias alias;
  Modifiers modifiers;
  std::optional<SampleRate> rate;
};

class EventEncoder {
 public:
  // `text` is the whole event list, which errors quote.
  EventEncoder(std::string_view text, EventSources& sources, bool sampling)
      : text_(text), sources_(sources), sampling_(sampling) {}

  // `bare` means that the name was given without a PMU. `encoding`, if set, replaces a sysfs alias.
  Event on_pmu(const EventSyntax& syntax, const Pmu* pmu, bool bare,
               const EventEncoding* encoding = nullptr) const;
  // A pattern may match PMUs that lack the terms. That is an error only if all of them do.
  std::vector<Event> on_pmus(const EventSyntax& syntax, const EventSources::Pmus& pmus,
                             bool bare_alias) const;
  // Returns one part for each core type.
  std::vector<PmuPart> builtin_parts(const BuiltinEvent& builtin) const;

 private:
  PmuPart part_on(const Pmu& pmu, const Word& name) const;
  std::optional<std::uint64_t> config_of(const Pmu& pmu, std::string_view alias) const;

  std::string_view text_;
  EventSources& sources_;
  bool sampling_;
};

}  // namespace perftally
