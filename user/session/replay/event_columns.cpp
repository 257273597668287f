#include "session/replay/event_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace perftally {
namespace {

// On a hybrid CPU, the upper half of a generic event's config holds its PMU type. Otherwise it is
// 0.
std::uint32_t extended_type(const perf_event_attr& attr) {
  const bool is_generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
  return is_generic ? static_cast<std::uint32_t>(attr.config >> PERF_PMU_TYPE_SHIFT) : 0;
}

bool is_core_type(std::string_view pmu, const perf_event_attr& attr) {
  constexpr std::array<std::string_view, 4> kPrefixes{"cpu_", "armv", "apple_", "arm_cortex_"};
  return extended_type(attr) != 0 || std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
           return pmu.starts_with(prefix);
         });
}

// Returns the name that a user would type to get the event on every core type. Different versions
// of perf write cycles:P as "cpu_core/cycles/P", "cpu_core/cycles:P/" and "cycles:P [cpu_core]".
std::string without_core_type(const std::string& name, const perf_event_attr& attr) {
  if (const std::size_t bracket = name.rfind(" ["); bracket != name.npos && name.ends_with(']'))
    return is_core_type(name.substr(bracket + 2), attr) ? name.substr(0, bracket) : name;
  const std::size_t open = name.find('/');
  const std::size_t close = name.rfind('/');
  if (open == close || !is_core_type(name.substr(0, open), attr)) return name;
  const std::string terms = name.substr(open + 1, close - open - 1);
  const std::string modifiers = name.substr(close + 1);
  if (terms.find_first_of("=,") != terms.npos) return "cpu" + name.substr(open);
  const bool needs_colon = !modifiers.empty() && terms.find(':') == terms.npos;
  return fmt::format("{}{}{}", terms, needs_colon ? ":" : "", modifiers);
}

}  // namespace

std::size_t EventColumns::find_first_equivalent(std::size_t event) {
  const FileEvent& own = file_.events[event];
  if (!own.needs_pmu()) return event;
  Duplicates& duplicates =
      duplicates_[{without_core_type(file_.name_of(own), own.attr), own.unit, own.scale}];
  const std::uint32_t pmu = extended_type(own.attr) != 0 ? extended_type(own.attr) : own.attr.type;
  const std::size_t copy = duplicates.count_by_pmu[pmu]++;
  if (copy == duplicates.firsts.size()) duplicates.firsts.push_back(event);
  return duplicates.firsts[copy];
}

// --event-name takes a whole name, or the part before its modifiers or terms.
bool EventColumns::selects_one_core_type(const FileEvent& event) const {
  if (!event_name_) return false;
  const auto is_chosen = [&](std::string_view name) {
    return equals_ignore_case(name, *event_name_) ||
           equals_ignore_case(name.substr(0, name.find_first_of(":/")), *event_name_);
  };
  const std::string name = file_.name_of(event);
  return is_chosen(name) && !is_chosen(without_core_type(name, event.attr));
}

void EventColumns::update() {
  const std::size_t known = events_.size();
  for (std::size_t event = known; event < file_.events.size(); ++event) {
    events_.push_back({.first_equivalent = find_first_equivalent(event)});
    Entry& first = events_[first_equivalent(event)];
    ++first.pmus;
    if (!merge_ || selects_one_core_type(file_.events[event])) first.is_merged = false;
  }
  for (std::size_t event = known; event < events_.size(); ++event)
    events_[event].column =
        events_[first_equivalent(event)].is_merged ? first_equivalent(event) : event;
}

std::string EventColumns::name_of(std::size_t event) const {
  const FileEvent& first = file_.events[column_of(event)];
  const std::string name = file_.name_of(first);
  const bool is_sum = is_on_several_pmus(event) && events_[first_equivalent(event)].is_merged;
  return is_sum ? without_core_type(name, first.attr) : name;
}

}  // namespace perftally
