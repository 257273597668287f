// Applies what follows an event's name: the modifier letters, as in cycles:u, and the terms of
// PMU/term=value,alias/, which set config words through the PMU's format fields.
#pragma once

#include <string_view>

#include "events/event.h"
#include "events/parse/syntax.h"
#include "host/pmu.h"

namespace perftally {

// `text` is the whole event list, which errors quote.
void apply_modifiers(std::string_view text, const Word& letters, Modifiers& modifiers);

class Terms {
 public:
  // `text` is the whole event list, which errors quote. `pmu` is null for a built-in event. `event`
  // must have exactly one part.
  Terms(std::string_view text, const EventSyntax& syntax, const Pmu* pmu, Event& event)
      : text_(text),
        user_terms_(syntax.terms.value_or(std::vector<TermSyntax>())),
        pmu_(pmu),
        event_(event) {}

  // Whether that PMU accepts the term without help from libpfm4.
  static bool is_known(const Pmu& pmu, const TermSyntax& term);

  // Applies an alias that was given without its PMU.
  void apply_bare_alias(const Word& name, bool sampling);
  void apply_alias(const PmuAlias& alias, const Word& name);
  void apply_user_terms();

 private:
  std::uint64_t number(const TermSyntax& term) const;
  bool apply_common(const TermSyntax& term);
  bool apply_field(const TermSyntax& term);
  void set_field(const PmuField& field, const TermSyntax& term);
  void apply_defaults(std::string_view terms, const Word& name);
  Error unknown_term(const Word& name) const;

  std::string_view text_;
  std::vector<TermSyntax> user_terms_;
  const Pmu* pmu_;
  Event& event_;
};

}  // namespace perftally
