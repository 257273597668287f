// Works out what a PMU must be given to count an event whose name is known.
#pragma once

#include <optional>
#include <vector>

#include "events/catalog/sources.h"
#include "events/event.h"
#include "events/parse/names.h"
#include "events/parse/syntax.h"

namespace perftally {

// What a name that sysfs lacks stands for on one PMU.
struct Meaning {
  // Null for the cores of a machine that shows no PMU of theirs.
  const Pmu* pmu = nullptr;
  PmuAlias alias;
  Modifiers modifiers;
  std::optional<SampleRate> rate;
};

class EventEncoder {
 public:
  // `text` is the list of events, for errors to point into.
  EventEncoder(std::string_view text, EventSources& sources, bool sampling)
      : text_(text), sources_(sources), sampling_(sampling) {}

  // `bare` says that the name stands without its PMU. `meaning` takes the place of an alias.
  Event on_pmu(const EventSyntax& syntax, const Pmu* pmu, bool bare,
               const Meaning* meaning = nullptr) const;
  // A pattern may match PMUs that lack the terms. That is an error only if all of them do.
  std::vector<Event> on_pmus(const EventSyntax& syntax, const EventSources::Pmus& pmus,
                             bool bare_alias) const;
  // One for each kind of core.
  std::vector<PmuPart> builtin_parts(const BuiltinEvent& builtin) const;

 private:
  PmuPart part_on(const Pmu& pmu, const Word& name) const;
  std::optional<std::uint64_t> config_of(const Pmu& pmu, std::string_view alias) const;

  std::string_view text_;
  EventSources& sources_;
  bool sampling_;
};

}  // namespace perftally
