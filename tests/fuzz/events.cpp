// Fuzzes event lists: parses them, resolves them in a fake sysfs, and makes a plan.
#include <linux/perf_event.h>

#include <algorithm>
#include <set>

#include "events/catalog/event_sources.h"
#include "events/parse/resolve.h"
#include "events/parse/syntax.h"
#include "events/planned_opens.h"
#include "events/requested_events.h"
#include "fuzz/invariants.h"
#include "fuzz/machines.h"
#include "fuzz/targets.h"

namespace perftally::test {
namespace {

// Prints an event from its syntax tree alone, with no blanks and with each value in quotes.
std::string format_syntax(const EventSyntax& event) {
  std::string text = event.name.text;
  if (event.terms) {
    text += '/';
    for (const auto& [name, value] : *event.terms) {
      const char quote = value && value->text.find('"') != std::string::npos ? '\'' : '"';
      text += name.text + (value ? std::string{'=', quote} + value->text + quote : "") + ',';
    }
    text += '/';
  }
  return event.modifiers.text.empty() ? text : text + ':' + event.modifiers.text;
}

std::string format_syntax(const std::vector<GroupSyntax>& groups) {
  std::string text;
  for (const auto& [events, modifiers, has_braces] : groups) {
    if (has_braces) text += '{';
    for (const EventSyntax& event : events) text += format_syntax(event) + ',';
    if (has_braces) text += modifiers.text.empty() ? "}," : "}:" + modifiers.text + ',';
  }
  return text;
}

void require_round_trips(const std::vector<GroupSyntax>& groups) {
  const auto again = [](const std::string& text) {
    return format_syntax(
        require_no_error("what was parsed is parsed again", [&] { return parse_events(text); }));
  };
  require(again(format_syntax(groups)) == format_syntax(groups),
          "a reformatted list has the same tree");
  for (const GroupSyntax& group : groups)
    for (const EventSyntax& event : group.events)
      require(again(event.text) == format_syntax(event) + ',', "an event's own text is that event");
}

std::vector<std::pair<std::vector<PmuPart>, Modifiers>> meaning_of(
    const std::vector<EventGroup>& groups) {
  std::vector<std::pair<std::vector<PmuPart>, Modifiers>> meaning;
  for (const EventGroup& group : groups)
    for (const Event& event : group.events) meaning.emplace_back(event.parts, event.modifiers);
  return meaning;
}

// The kernel finds the PMU by the type, or for a generic event by the config's upper half.
void require_own_pmu(const PmuPart& part, const EventSources& sources) {
  const bool is_generic = part.type == PERF_TYPE_HARDWARE || part.type == PERF_TYPE_HW_CACHE;
  const std::uint64_t type = is_generic ? part.config[0] >> PERF_PMU_TYPE_SHIFT : part.type;
  for (const Pmu& pmu : sources.pmus())
    require(pmu.name() != part.pmu || pmu.type() == type, "a part is opened on its own PMU");
}

void require_valid(const Event& event, const EventSources& sources) {
  require(!event.name.empty() && !event.parts.empty(), "an event has a name and a part");
  require(event.modifiers.precise <= kMaxPreciseIp, "the precise level fits its two bits");
  std::set<std::pair<std::string, std::array<std::uint64_t, 3>>> counters;
  for (const PmuPart& part : event.parts) {
    require(counters.emplace(part.pmu, part.config).second, "no counter is added twice");
    // With a single core type, config= may hold whatever the user wrote.
    if (part.cpus) require_own_pmu(part, sources);
  }
}

auto counters_of(const Request& request) {
  std::set<std::tuple<std::uint32_t, std::array<std::uint64_t, 3>, Cpu>> counters;
  const Plan plan = make_plan(request, requested_events(request));
  for (const PlannedOpen& opening : list_planned_opens(plan))
    for (const Cpu cpu : opening.cpus) counters.emplace(opening.type, opening.config, cpu);
  for (const UncorePmuGroup& group : uncore_pmu_groups(plan))
    for (const EventPart& member : group.members)
      require(counters.contains({member.part->type, member.part->config, group.cpu}),
              "a dry run lists each uncore PMU instance that is opened");
  return counters;
}

void require_all_without_merging(Request request) {
  const auto merged = counters_of(request);
  request.merge = false;
  // A merged group is counted only on the core types that have all of its events.
  const auto apart = counters_of(request);
  require(std::includes(apart.begin(), apart.end(), merged.begin(), merged.end()),
          "--no-merge leaves out no counter");
}

EventSources& sources_for(std::size_t size) {
  static std::array<EventSources, 4> all{
      EventSources(sysfs_of(Machine::kPlain)), EventSources(sysfs_of(Machine::kHybrid)),
      EventSources(sysfs_of(Machine::kIbs)), EventSources(sysfs_of(Machine::kNamed))};
  // With a vendor's thousands of names, the hint for an unknown one is slow.
  return size % 16 == 0 ? all[3] : all.at(size % 3);
}

}  // namespace

void fuzz_events(std::string_view text) {
  const std::vector<GroupSyntax> tree = parse_events(text);
  require_round_trips(tree);

  EventSources& sources = sources_for(text.size());
  const bool sampling = text.size() % 5 < 2;
  const std::vector<EventGroup> groups = resolve_events(text, sources, sampling);
  for (const EventGroup& group : groups) {
    require(!group.events.empty(), "a group has an event");
    for (const Event& event : group.events) require_valid(event, sources);
  }
  const auto reformatted = [&] { return resolve_events(format_syntax(tree), sources, sampling); };
  require(meaning_of(require_no_error("a reformatted list is found", reformatted)) ==
              meaning_of(groups),
          "a reformatted list means the same");

  // Making a plan reads sysfs again, which is slow, so most inputs stop here.
  if (text.size() % 7 > 1) return;
  Request request{.events = {std::string(text)}, .sampling = sampling, .sysfs = sources.sysfs()};
  if (text.size() % 7 == 1) request.target.cpus = {Cpu{1}, Cpu{3}};
  require_all_without_merging(request);
}

}  // namespace perftally::test
