#include "events/resolve.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/strings.h"
#include "events/memory.h"
#include "events/merging.h"
#include "events/names.h"
#include "events/syntax.h"
#include "events/terms.h"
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

class Resolver {
 public:
  Resolver(std::string_view text, const std::string& sysfs, bool sampling)
      : text_(text), sysfs_(sysfs), sampling_(sampling), pmus_(Pmu::all(sysfs)) {
    for (const Pmu& pmu : pmus_)
      if (pmu.is_core()) cores_.push_back(&pmu);
  }

  EventGroup group(const GroupSyntax& syntax) {
    EventGroup result;
    for (const EventSyntax& member : syntax.events) {
      for (Event& event : merge_alike(on_each_pmu(member))) {
        apply_modifiers(member.modifiers, event.modifiers);
        apply_modifiers(syntax.modifiers, event.modifiers);
        event.typed_at = member.name.at;
        event.kind = kind_of(member, event);
        if (event.is_clock() && event.unit.empty() && event.scale == 1) event.unit = "ns";
        result.events.push_back(std::move(event));
      }
    }
    result.leader_samples = result.events.front().modifiers.sample_read;
    if (sampling_) prepare_memory_events(result);
    return result;
  }

  // A wildcard gives a group of its own for each tracepoint, unless it stands in braces.
  std::vector<GroupSyntax> expand(const GroupSyntax& syntax) {
    std::vector<GroupSyntax> groups;
    for (const EventSyntax& member : syntax.events) {
      for (EventSyntax& match : matches_of(member)) {
        if (groups.empty() || !syntax.has_braces) groups.push_back({.modifiers = syntax.modifiers});
        groups.back().events.push_back(std::move(match));
      }
    }
    return groups;
  }

 private:
  using Pmus = std::vector<const Pmu*>;

  std::vector<EventSyntax> matches_of(const EventSyntax& syntax) {
    const Word& pattern = syntax.name;
    if (pattern.text.find(':') == std::string::npos ||
        pattern.text.find_first_of("*?") == std::string::npos)
      return {syntax};

    std::vector<EventSyntax> matches;
    for (const std::string& name : tracefs().names()) {
      // Some of ftrace's own have no id.
      if (fnmatch(pattern.text.c_str(), name.c_str(), FNM_CASEFOLD) != 0 || !tracefs().id(name))
        continue;
      EventSyntax& match = matches.emplace_back(syntax);
      match.name.text = name;
      match.text = name + syntax.text.substr(std::min(syntax.name_size, syntax.text.size()));
    }
    if (matches.empty())
      throw error_at(text_, pattern.at, fmt::format("no tracepoint matches '{}'", pattern.text),
                     "`perftally list tracepoint` shows those of this kernel");
    return matches;
  }

  const Tracefs& tracefs() {
    if (!tracefs_) tracefs_.emplace(sysfs_);
    return *tracefs_;
  }

  static std::string kind_of(const EventSyntax& syntax, const Event& event) {
    const std::uint64_t config = event.parts.front().config[0] & PERF_HW_EVENT_MASK;
    if (const auto usual = builtin_name({event.type(), config})) return lower(*usual);
    const bool names_alias = syntax.terms && !syntax.terms->empty() && !syntax.terms->front().value;
    return lower(names_alias ? syntax.terms->front().name.text : syntax.name.text);
  }

  std::vector<Event> on_each_pmu(const EventSyntax& syntax) {
    const std::string& name = syntax.name.text;
    if (const Pmus named = syntax.terms ? pmus_named(name) : Pmus(); !named.empty())
      return on_pmus(syntax, named, false);

    std::vector<Event> events;
    // An alias such as "read" could pass for a raw event.
    if (const Tool tool = tool_event(name); tool != Tool::kNone) {
      const PmuPart part{
          .pmu = "tool", .type = PERF_TYPE_MAX, .config = {static_cast<std::uint64_t>(tool)}};
      events.push_back({.parts = {part}, .unit = "ns", .tool = tool});
    } else if (const auto builtin = builtin_event(name);
               builtin && (builtin->type != PERF_TYPE_RAW || pmus_with_alias(name).empty())) {
      for (PmuPart& part : builtin_parts(*builtin)) events.push_back({.parts = {std::move(part)}});
    } else if (name.find(':') != std::string::npos) {
      events.push_back(tracepoint(syntax.name));
    } else if (const Pmus owners = pmus_with_alias(name); !owners.empty()) {
      return on_pmus(syntax, owners, true);
    } else {
      events.push_back(without_alias(syntax));
    }
    for (Event& event : events) {
      event.name = syntax.text;
      Terms(text_, syntax, nullptr, event).apply_typed();
    }
    return events;
  }

  bool is_hybrid() const { return cores_.size() > 1; }

  Pmus pmus_named(const std::string& name) const {
    Pmus found;
    for (const Pmu& pmu : pmus_) {
      if (same_letters(pmu.name(), name)) return {&pmu};
      if (pmu.answers_to(name)) found.push_back(&pmu);
    }
    return found.empty() && same_letters(name, "cpu") ? cores_ : found;
  }

  Pmus pmus_with_alias(const std::string& name) const {
    Pmus found;
    for (const Pmu& pmu : pmus_)
      if (pmu.alias(name)) found.push_back(&pmu);
    return found;
  }

  // A pattern may match PMUs that lack the terms. That is an error only if all of them do.
  std::vector<Event> on_pmus(const EventSyntax& syntax, const Pmus& pmus, bool bare_alias) const {
    std::vector<Event> events;
    std::optional<Error> first_error;
    for (const Pmu* pmu : pmus) {
      try {
        events.push_back(on_pmu(syntax, *pmu, bare_alias));
      } catch (const Error& error) {
        if (bare_alias) throw;
        if (!first_error) first_error = error;
      }
    }
    if (events.empty()) throw Error(first_error.value());
    return events;
  }

  Event on_pmu(const EventSyntax& syntax, const Pmu& pmu, bool bare_alias) const {
    const auto type = pmu.type();
    if (!type)
      throw error_at(text_, syntax.name.at, fmt::format("sysfs has no type for {}", pmu.name()));
    const auto cpumask = pmu.is_core() ? std::nullopt : pmu.cpumask();
    Event event{
        .name = syntax.text,
        .parts = {
            {.pmu = pmu.name(), .type = *type, .cpus = cpumask, .is_box = cpumask.has_value()}}};
    if (is_hybrid() && pmu.is_core()) event.parts.front().cpus = pmu.cpus();

    Terms terms(text_, syntax, &pmu, event);
    if (bare_alias) terms.apply_bare_alias(syntax.name, sampling_);
    terms.apply_typed();
    if (pmu.is_core() && event.type() == *type)
      recognise_memory_event([&](std::string_view alias) { return config_of(pmu, alias); }, event);
    event.names_pmu = !bare_alias && event.name == syntax.text;
    event.uncore = cpumask || event.per_package || event.snapshot;
    return event;
  }

  std::optional<std::uint64_t> config_of(const Pmu& pmu, std::string_view alias) const {
    if (!pmu.alias(alias)) return std::nullopt;
    Event event{.parts = {{}}};
    Terms(text_, {}, &pmu, event).apply_bare_alias({std::string(alias)}, false);
    return event.parts.front().config[0];
  }

  std::vector<PmuPart> builtin_parts(const BuiltinEvent& builtin) const {
    const PmuPart plain{.pmu = "software", .type = builtin.type, .config = {builtin.config}};
    if (builtin.type == PERF_TYPE_SOFTWARE) return {plain};

    std::vector<PmuPart> parts(std::max<std::size_t>(cores_.size(), 1), plain);
    parts.front().pmu = cores_.empty() ? "cpu" : cores_.front()->name();
    for (std::size_t at = 0; is_hybrid() && at < parts.size(); ++at) {
      const Pmu& pmu = *cores_[at];
      parts[at].pmu = pmu.name();
      parts[at].cpus = pmu.cpus();
      if (builtin.type == PERF_TYPE_RAW)
        parts[at].type = pmu.type().value_or(PERF_TYPE_RAW);
      else
        parts[at].config[0] |= std::uint64_t{pmu.type().value_or(0)} << PERF_PMU_TYPE_SHIFT;
    }
    return parts;
  }

  Event tracepoint(const Word& name) {
    const std::string text = lower(name.text);
    // The kernel declares these with __perf_task, which tracefs does not show.
    return {.parts = {{"tracepoint", PERF_TYPE_TRACEPOINT, {tracepoint_id(name)}}},
            .reaches_other_task =
                text.starts_with("sched:sched_wak") || text.starts_with("sched:sched_stat_")};
  }

  std::uint64_t tracepoint_id(const Word& name) {
    const std::string system = name.text.substr(0, name.text.find(':'));
    if (system == "mem") throw error_at(text_, name.at, "breakpoint events are not supported");

    if (const auto id = tracefs().id(name.text)) return *id;
    const std::vector<std::string> names = tracefs_->names();
    for (const std::string& other : names)
      if (same_letters(other, name.text))
        if (const auto id = tracefs_->id(other)) return *id;

    std::string hint = suggest(name.text, names);
    if (hint.empty()) hint = suggest(system, builtin_event_names());
    throw error_at(text_, name.at, fmt::format("unknown tracepoint '{}'", name.text),
                   hint.empty() ? "`perftally list tracepoint` shows those of this kernel" : hint);
  }

  // For a name that no PMU has.
  Event without_alias(const EventSyntax& syntax) const {
    const Word& name = syntax.name;
    if (!same_letters(name.text, kMemLoads)) throw unknown_event(syntax);
    const auto ibs = loads_by_ibs(pmus_);
    if (ibs && sampling_) return *ibs;
    throw error_at(text_, name.at, fmt::format("this machine cannot count {}", kMemLoads),
                   ibs ? "its ibs_op PMU only samples; use `perftally record`"
                       : "that needs Intel's PEBS or AMD's IBS, which most virtual machines lack");
  }

  Error unknown_event(const EventSyntax& syntax) const {
    const Word& name = syntax.name;
    std::vector<std::string> known = builtin_event_names();
    known.insert(known.end(), kToolNames.begin(), kToolNames.end());
    std::vector<std::string> families;
    for (const Pmu& pmu : pmus_) {
      for (std::string& alias : pmu.alias_names()) known.push_back(std::move(alias));
      if (families.empty() || families.back() != pmu_family(pmu.name()))
        families.emplace_back(pmu_family(pmu.name()));
    }
    if (syntax.terms) known.insert(known.end(), families.begin(), families.end());

    std::string hint = suggest(name.text, known);
    if (hint.empty() && syntax.terms) hint = "this machine's PMUs are " + join(families, ", ");
    if (hint.empty()) hint = "common ones are cpu-clock, page-faults, context-switches and cycles";
    return error_at(
        text_, name.at,
        fmt::format("unknown {} '{}'", syntax.terms ? "PMU or event" : "event", name.text), hint);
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
      } else if (++modifiers.precise > kMostPrecise) {
        throw error_at(text_, letters.at + i, "the highest precise level is ppp");
      }
    }
  }

  std::string_view text_;
  const std::string& sysfs_;
  bool sampling_;
  std::vector<Pmu> pmus_;
  Pmus cores_;
  std::optional<Tracefs> tracefs_;
};

}  // namespace

std::vector<EventGroup> resolve_events(std::string_view text, const std::string& sysfs,
                                       bool sampling) {
  Resolver resolver(text, sysfs, sampling);
  std::vector<EventGroup> groups;
  for (const GroupSyntax& typed : parse_events(text))
    for (const GroupSyntax& group : resolver.expand(typed)) groups.push_back(resolver.group(group));
  return groups;
}

}  // namespace perftally
