#include "events/resolve.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/strings.h"
#include "events/names.h"
#include "events/syntax.h"
#include "host/pmu.h"
#include "host/tracefs.h"

namespace perftally {
namespace {

struct Flag {
  char letter;
  bool Modifiers::*member;
};

constexpr std::array kFlags{Flag{'u', &Modifiers::user},        Flag{'k', &Modifiers::kernel},
                            Flag{'h', &Modifiers::hypervisor},  Flag{'G', &Modifiers::guest},
                            Flag{'H', &Modifiers::host},        Flag{'I', &Modifiers::non_idle},
                            Flag{'D', &Modifiers::pinned},      Flag{'e', &Modifiers::exclusive},
                            Flag{'W', &Modifiers::weak},        Flag{'S', &Modifiers::sample_read},
                            Flag{'P', &Modifiers::most_precise}};

// Spreads `value` over the bits of `mask`, lowest first. Empty if it does not fit.
std::optional<std::uint64_t> deposit(std::uint64_t value, std::uint64_t mask) {
  std::uint64_t bits = 0;
  for (; mask != 0; mask &= mask - 1, value >>= 1U)
    if ((value & 1U) != 0) bits |= mask & -mask;
  return value == 0 ? std::optional(bits) : std::nullopt;
}

class Resolver {
 public:
  Resolver(std::string_view text, const std::string& sysfs) : text_(text), sysfs_(sysfs) {}

  EventGroup group(const GroupSyntax& syntax) {
    EventGroup result;
    for (const EventSyntax& member : syntax.events) {
      Event& event = result.events.emplace_back(named_event(member));
      apply_modifiers(member.modifiers, event.modifiers);
      apply_modifiers(syntax.modifiers, event.modifiers);
    }
    result.leader_samples = result.events.front().modifiers.sample_read;
    return result;
  }

 private:
  Event named_event(const EventSyntax& syntax) {
    Event event{.name = syntax.text};
    const std::string& name = syntax.name.text;
    std::optional<Pmu> pmu = syntax.terms ? Pmu::find(sysfs_, name) : std::nullopt;

    if (pmu) {
      adopt_pmu(*pmu, event);
    } else if (const auto builtin = builtin_event(name)) {
      event.type = builtin->type;
      event.config[0] = builtin->config;
    } else if (name.find(':') != std::string::npos) {
      event.type = PERF_TYPE_TRACEPOINT;
      event.config[0] = tracepoint_id(syntax.name);
      // The kernel declares these with __perf_task, which tracefs does not show.
      event.reaches_other_task = lower(name).starts_with("sched:sched_wak") ||
                                 lower(name).starts_with("sched:sched_stat_");
    } else {
      pmu = pmu_with_alias(syntax);
      adopt_pmu(*pmu, event);
      apply_term({.name = syntax.name}, syntax, pmu, event);
    }
    for (const TermSyntax& term : syntax.terms.value_or(std::vector<TermSyntax>()))
      apply_term(term, syntax, pmu, event);
    if (event.is_clock()) event.unit = "ns";
    return event;
  }

  static void adopt_pmu(const Pmu& pmu, Event& event) {
    event.type = pmu.type();
    event.cpumask = pmu.cpumask();
  }

  std::uint64_t tracepoint_id(const Word& name) {
    const std::string system = name.text.substr(0, name.text.find(':'));
    if (system == "mem") throw error_at(text_, name.at, "breakpoint events are not supported");
    if (name.text.find_first_of("*?") != std::string::npos)
      throw error_at(text_, name.at, "wildcards are not supported", "name each tracepoint");

    if (!tracefs_) tracefs_.emplace(sysfs_);
    if (const auto id = tracefs_->id(name.text)) return *id;
    const std::vector<std::string> names = tracefs_->names();
    for (const std::string& other : names)
      if (same_letters(other, name.text))
        if (const auto id = tracefs_->id(other)) return *id;

    std::string hint = suggest(name.text, names);
    if (hint.empty()) hint = suggest(system, builtin_event_names());
    throw error_at(text_, name.at, fmt::format("unknown tracepoint '{}'", name.text),
                   hint.empty() ? "`perf list tracepoint` shows those of this kernel" : hint);
  }

  // The one PMU that has an event of this name.
  Pmu pmu_with_alias(const EventSyntax& syntax) const {
    const Word& name = syntax.name;
    std::vector<Pmu> owners;
    std::vector<std::string> known = builtin_event_names();
    for (const std::string& pmu_name : Pmu::names(sysfs_)) {
      const auto pmu = Pmu::find(sysfs_, pmu_name);
      if (!pmu) continue;
      if (pmu->alias(name.text)) owners.push_back(*pmu);
      for (std::string& alias : pmu->alias_names()) known.push_back(std::move(alias));
      if (syntax.terms) known.push_back(pmu_name);
    }
    if (owners.size() == 1) return owners.front();
    if (owners.size() > 1)
      throw error_at(text_, name.at, fmt::format("{} PMUs have '{}'", owners.size(), name.text),
                     fmt::format("name one, as in {}/{}/", owners.front().name(), name.text));

    std::string hint = suggest(name.text, known);
    if (hint.empty() && syntax.terms)
      hint = "this machine's PMUs are " + join(Pmu::names(sysfs_), ", ");
    if (hint.empty()) hint = "common ones are cpu-clock, page-faults, context-switches and cycles";
    throw error_at(
        text_, name.at,
        fmt::format("unknown {} '{}'", syntax.terms ? "PMU or event" : "event", name.text), hint);
  }

  // A term without a value is 1.
  std::uint64_t number(const TermSyntax& term) const {
    if (!term.value) return 1;
    if (const auto value = parse_unsigned(term.value->text)) return *value;
    throw error_at(text_, term.value->at, fmt::format("'{}' needs a number", term.name.text),
                   "write it in decimal, or in hexadecimal after 0x, within 64 bits");
  }

  void apply_term(const TermSyntax& term, const EventSyntax& syntax, const std::optional<Pmu>& pmu,
                  Event& event) const {
    if (apply_common_term(term, event)) return;
    if (pmu) {
      if (apply_field(term, *pmu, event)) return;
      if (const auto alias = term.value ? std::nullopt : pmu->alias(term.name.text))
        return apply_alias(*alias, term.name, syntax, *pmu, event);
      if (const auto raw = builtin_event(term.name.text); raw && raw->type == PERF_TYPE_RAW) {
        event.config[0] = raw->config;
        return;
      }
    }
    throw unknown_term(term.name, pmu);
  }

  bool apply_common_term(const TermSyntax& term, Event& event) const {
    const std::string name = lower(term.name.text);
    if (const auto word = config_word(name)) {
      event.config[*word] = number(term);
    } else if (name == "period" || name == "freq") {
      if (!term.value || number(term) == 0)
        throw error_at(text_, term.name.at, fmt::format("'{}' needs a value above 0", name));
      event.rate = {name == "freq" ? SampleRate::Kind::kFrequency : SampleRate::Kind::kPeriod,
                    number(term)};
    } else if (name == "name") {
      if (!term.value || term.value->text.empty())
        throw error_at(text_, term.name.at, "'name' needs a value");
      event.name = term.value->text;
    } else {
      // Older perf needs /inherit/ to follow threads, which perftally does anyway.
      return name == "inherit" && number(term) == 1;
    }
    return true;
  }

  bool apply_field(const TermSyntax& term, const Pmu& pmu, Event& event) const {
    const auto field = pmu.field(term.name.text);
    if (!field) return false;
    const auto bits = deposit(number(term), field->mask);
    if (!bits)
      throw error_at(text_, term.value.value_or(term.name).at,
                     fmt::format("this value is too large for '{}'", term.name.text),
                     fmt::format("it has {} bits", __builtin_popcountll(field->mask)));
    event.config[field->word] = (event.config[field->word] & ~field->mask) | *bits;
    return true;
  }

  void apply_alias(const PmuAlias& alias, const Word& name, const EventSyntax& syntax,
                   const Pmu& pmu, Event& event) const {
    const std::vector<TermSyntax> typed = syntax.terms.value_or(std::vector<TermSyntax>());
    for (TermSyntax term : parse_terms(alias.terms)) {
      // What the user typed wins, before or after the alias.
      if (std::any_of(typed.begin(), typed.end(), [&](const TermSyntax& other) {
            return other.value && same_letters(other.name.text, term.name.text);
          }))
        continue;
      if (term.value && term.value->text == "?")
        throw error_at(text_, name.at,
                       fmt::format("'{}' needs a value for '{}'", name.text, term.name.text),
                       fmt::format("write {}/{},{}=N/", pmu.name(), name.text, term.name.text));
      term.name.at = name.at;
      if (term.value) term.value->at = name.at;
      if (!apply_common_term(term, event) && !apply_field(term, pmu, event))
        throw unknown_term(term.name, pmu);
    }
    event.unit = alias.unit;
    event.scale = alias.scale;
  }

  Error unknown_term(const Word& name, const std::optional<Pmu>& pmu) const {
    std::vector<std::string> terms = pmu ? pmu->field_names() : std::vector<std::string>();
    terms.insert(terms.end(), {"config", "config1", "config2", "name", "period", "freq"});
    std::vector<std::string> known = pmu ? pmu->alias_names() : std::vector<std::string>();
    known.insert(known.end(), terms.begin(), terms.end());
    const std::string hint = suggest(name.text, known);
    return error_at(text_, name.at, fmt::format("unknown term '{}'", name.text),
                    hint.empty() ? "the terms here are " + join(terms, ", ") : hint);
  }

  void apply_modifiers(const Word& letters, Modifiers& modifiers) const {
    for (std::size_t i = 0; i < letters.text.size(); ++i) {
      const char letter = letters.text[i];
      const auto* flag = std::find_if(kFlags.begin(), kFlags.end(),
                                      [&](const Flag& other) { return other.letter == letter; });
      if (flag != kFlags.end()) {
        modifiers.*flag->member = true;
      } else if (letter != 'p') {
        throw error_at(text_, letters.at + i, fmt::format("unsupported modifier '{}'", letter),
                       "the modifiers are u k h G H I D e W S p P, and their case matters");
      } else if (++modifiers.precise > 3) {
        throw error_at(text_, letters.at + i, "the highest precise level is ppp");
      }
    }
  }

  std::string_view text_;
  const std::string& sysfs_;
  std::optional<Tracefs> tracefs_;
};

}  // namespace

std::vector<EventGroup> resolve_events(std::string_view text, const std::string& sysfs) {
  Resolver resolver(text, sysfs);
  std::vector<EventGroup> groups;
  for (const GroupSyntax& group : parse_events(text)) groups.push_back(resolver.group(group));
  return groups;
}

}  // namespace perftally
