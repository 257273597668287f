#include "events/parse/terms.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/strings.h"
#include "events/memory_events.h"
#include "events/parse/builtin_events.h"

namespace perftally {
namespace {

constexpr std::array kCommonTerms{"config", "config1", "config2", "name", "period", "freq"};

struct Flag {
  char letter;
  bool Modifiers::*member;
};

constexpr std::array kFlags{Flag{'u', &Modifiers::user},       Flag{'k', &Modifiers::kernel},
                            Flag{'h', &Modifiers::hypervisor}, Flag{'G', &Modifiers::guest},
                            Flag{'H', &Modifiers::host},       Flag{'I', &Modifiers::non_idle},
                            Flag{'D', &Modifiers::pinned},     Flag{'e', &Modifiers::exclusive},
                            Flag{'W', &Modifiers::weak},       Flag{'S', &Modifiers::sample_read},
                            Flag{'P', &Modifiers::max_precise}};

// Spreads `value` over the bits of `mask`, lowest first. Empty if it does not fit.
std::optional<std::uint64_t> deposit(std::uint64_t value, std::uint64_t mask) {
  std::uint64_t bits = 0;
  for (; mask != 0; mask &= mask - 1, value >>= 1U)
    if ((value & 1U) != 0) bits |= mask & -mask;
  return value == 0 ? std::optional(bits) : std::nullopt;
}

// Encodes a generic event on a named PMU, as in cpu_core/cycles/. On a hybrid CPU, the PMU's type
// goes into the upper half of the config.
void make_generic(const BuiltinEvent& builtin, PmuPart& part) {
  part.config[0] =
      builtin.config | (part.cpus ? std::uint64_t{part.type} << PERF_PMU_TYPE_SHIFT : 0);
  part.type = builtin.type;
}

bool has_pmu_in_config(const PmuPart& part) {
  return part.cpus && (part.type == PERF_TYPE_HARDWARE || part.type == PERF_TYPE_HW_CACHE);
}

Error mixed_codes_error(std::string_view text, const Word& generic) {
  return error_at(
      text, generic.at,
      fmt::format("'{}' is a whole event, and other terms give a code too", generic.text),
      "write each event between slashes of its own; to change a field, start from "
      "event= or from a name in `perftally list pmu`");
}

}  // namespace

void apply_modifiers(std::string_view text, const Word& letters, Modifiers& modifiers) {
  for (std::size_t i = 0; i < letters.text.size(); ++i) {
    const char letter = letters.text[i];
    const auto* flag = std::ranges::find(kFlags, letter, &Flag::letter);
    if (flag != kFlags.end()) {
      modifiers.*flag->member = true;
    } else if (letter != 'p') {
      throw error_at(text, letters.at + i, fmt::format("unsupported modifier '{}'", letter),
                     "the modifiers are u k h G H I D e W S p P, and their case matters");
    } else if (++modifiers.precise > kMaxPreciseIp) {
      throw error_at(text, letters.at + i, "the highest precise level is ppp");
    }
  }
}

bool Terms::is_known(const Pmu& pmu, const TermSyntax& term) {
  const std::string name = lower(term.name.text);
  return name == "inherit" || std::ranges::count(kCommonTerms, name) > 0 || pmu.field(name) ||
         pmu.alias(name) || builtin_event(name);
}

void Terms::apply_bare_alias(const Word& name, bool sampling) {
  apply_alias(pmu_->alias(name.text).value(), name);
  if (sampling && equals_ignore_case(name.text, kMemLoads) && pmu_->field("ldlat"))
    apply_defaults(kLoadLatencyTerm, name);
}

void Terms::apply_user_terms() {
  PmuPart& part = event_.parts.front();
  const Word* generic = nullptr;
  for (const TermSyntax& term : user_terms_) {
    if (apply_common(term) || (pmu_ != nullptr && apply_field(term))) continue;
    if (pmu_ == nullptr) throw unknown_term(term.name);

    const auto builtin = term.value ? std::nullopt : builtin_event(term.name.text);
    if (const auto alias = term.value ? std::nullopt : pmu_->alias(term.name.text))
      apply_alias(*alias, term.name);
    else if (builtin && builtin->type == PERF_TYPE_RAW)
      part.config[0] = builtin->config;
    else if (!builtin || builtin->type == PERF_TYPE_SOFTWARE || !pmu_->is_core())
      throw unknown_term(term.name);
    else if (generic != nullptr && builtin_event(generic->text) != builtin)
      throw mixed_codes_error(text_, term.name);
    else
      generic = &term.name;
  }
  if (generic == nullptr) return;
  // A generic event's config is a PERF_COUNT_HW_* constant, in which the PMU's fields mean nothing.
  // So terms that set bits of config beside it are refused.
  if (part.config[0] != 0) throw mixed_codes_error(text_, *generic);
  make_generic(builtin_event(generic->text).value(), part);
}

// A term without a value is 1.
std::uint64_t Terms::number(const TermSyntax& term) const {
  if (!term.value) return 1;
  if (const auto value = parse_unsigned(term.value->text)) return *value;
  throw error_at(text_, term.value->at, fmt::format("'{}' needs a number", term.name.text),
                 "write it in decimal, or in hexadecimal after 0x, within 64 bits");
}

bool Terms::apply_common(const TermSyntax& term) {
  const std::string name = lower(term.name.text);
  if (const auto word = config_word(name)) {
    // On a hybrid CPU, config= after a generic name has only the lower 32 bits.
    const bool is_shared = *word == 0 && has_pmu_in_config(event_.parts.front());
    set_field({*word, is_shared ? std::uint64_t{PERF_HW_EVENT_MASK} : UINT64_MAX}, term);
  } else if (name == "period" || name == "freq") {
    if (!term.value || number(term) == 0)
      throw error_at(text_, term.name.at, fmt::format("'{}' needs a value above 0", name));
    event_.rate = {name == "freq" ? SampleRate::Kind::kFrequency : SampleRate::Kind::kPeriod,
                   number(term)};
  } else if (name == "name") {
    if (!term.value || term.value->text.empty())
      throw error_at(text_, term.name.at, "'name' needs a value");
    event_.name = term.value->text;
  } else {
    // Older perf needs /inherit/ to follow threads, which perftally does anyway.
    return name == "inherit" && number(term) == 1;
  }
  return true;
}

bool Terms::apply_field(const TermSyntax& term) {
  const auto field = pmu_->field(term.name.text);
  if (field) set_field(*field, term);
  return field.has_value();
}

void Terms::set_field(const PmuField& field, const TermSyntax& term) {
  const auto bits = deposit(number(term), field.mask);
  if (!bits)
    throw error_at(text_, term.value.value_or(term.name).at,
                   fmt::format("this value is too large for '{}'", term.name.text),
                   fmt::format("it has {} bits", __builtin_popcountll(field.mask)));
  std::uint64_t& word = event_.parts.front().config[field.word];
  word = (word & ~field.mask) | *bits;
}

void Terms::apply_alias(const PmuAlias& alias, const Word& name) {
  apply_defaults(alias.terms, name);
  event_.unit = alias.unit;
  event_.scale = alias.scale;
  event_.per_package = alias.per_package;
  event_.snapshot = alias.snapshot;
}

void Terms::apply_defaults(std::string_view terms, const Word& name) {
  for (TermSyntax term : parse_terms(terms)) {
    // What the user typed wins, before or after the alias.
    if (std::ranges::any_of(user_terms_, [&](const TermSyntax& other) {
          return other.value && equals_ignore_case(other.name.text, term.name.text);
        }))
      continue;
    if (term.value && term.value->text == "?")
      throw error_at(text_, name.at,
                     fmt::format("'{}' needs a value for '{}'", name.text, term.name.text),
                     fmt::format("write {}/{},{}=N/", pmu_->name(), name.text, term.name.text));
    term.name.at = name.at;
    if (term.value) term.value->at = name.at;
    if (!apply_common(term) && !apply_field(term)) throw unknown_term(term.name);
  }
}

Error Terms::unknown_term(const Word& name) const {
  std::vector<std::string> terms;
  std::vector<std::string> known;
  if (pmu_ != nullptr) {
    terms = pmu_->field_names();
    known = pmu_->alias_names();
  }
  terms.insert(terms.end(), kCommonTerms.begin(), kCommonTerms.end());
  known.insert(known.end(), terms.begin(), terms.end());
  const std::string hint = suggest(name.text, known);
  return error_at(text_, name.at, fmt::format("unknown term '{}'", name.text),
                  hint.empty() ? "the terms here are " + join(terms, ", ") : hint);
}

}  // namespace perftally
