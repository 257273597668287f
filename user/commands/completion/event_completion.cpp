#include "commands/completion/event_completion.h"

#include <algorithm>

#include "base/strings.h"
#include "events/catalog/catalogue.h"

namespace perftally {
namespace {

constexpr auto kCommonModifiers = std::to_array<std::pair<const char*, const char*>>({
    {"u", "User mode only"},
    {"k", "Kernel mode only"},
    {"h", "The hypervisor only"},
    {"G", "Guests only"},
    {"H", "The host only"},
    {"D", "Pin it to the PMU"},
    {"S", "Only the leader samples"},
    {"W", "Split the group if it does not fit"},
    {"P", "The highest precise level"},
});

void add_category(Category category, EventSources& sources, Offers& offers) {
  for (const ListedEvent& event : catalogue(category, sources)) {
    offers.all.push_back({event.name, event.description});
    for (const std::string& alias : event.aliases) offers.all.push_back({alias, event.description});
  }
}

// There are thousands of tracepoints, so only their subsystems are offered until one is typed.
void add_tracepoints(EventSources& sources, Offers& offers) {
  std::vector<ListedEvent> all;
  try {
    all = catalogue(Category::kTracepoint, sources);
  } catch (const Error&) {
    return;
  }
  const bool has_system = offers.typed.find(':') != std::string::npos;
  for (const ListedEvent& event : all)
    offers.all.push_back(
        has_system ? Offer{event.name}
                   : Offer{event.name.substr(0, event.name.find(':') + 1), "Tracepoints"});
}

Offers event_names(std::string typed, EventSources& sources) {
  Offers offers{std::move(typed)};
  for (const Category category : {Category::kHardware, Category::kCache, Category::kSoftware,
                                  Category::kTool, Category::kPmu, Category::kVendor})
    add_category(category, sources, offers);
  add_tracepoints(sources, offers);
  return offers;
}

Offers terms_of(const std::string& pmu_name, std::string typed, const EventSources& sources) {
  Offers offers{std::move(typed), {{"name="}, {"period="}, {"freq="}}};
  for (const Pmu* pmu : sources.pmus_named(pmu_name)) {
    for (const std::string& field : pmu->field_names()) offers.all.push_back({field + "="});
    for (const std::string& alias : pmu->alias_names()) offers.all.push_back({alias + "/"});
  }
  return offers;
}

// After a unique match the shell closes the quotation, which would leave the group's brace outside
// it. Offering two candidates prevents that.
void keep_group_open(Offers& offers) {
  std::erase_if(offers.all, [&](const Offer& offer) {
    return !lower(offer.name).starts_with(lower(offers.typed));
  });
  if (offers.all.size() != 1 || offers.all.front().name.ends_with(':')) return;
  const std::string name = offers.all.front().name;
  offers.all = {{name + ",", "Another member"}, {name + "}", "The end of the group"}};
}

}  // namespace

Offers complete_events(const std::string& text) {
  EventSources sources(sysfs_root());
  std::size_t start = 0;
  bool in_terms = false;
  bool in_group = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '/') in_terms = !in_terms;
    if (text[at] == '{' || text[at] == '}') in_group = text[at] == '{';
    if (!in_terms && (text[at] == ',' || text[at] == '{' || text[at] == ' ')) start = at + 1;
  }
  const std::string event = text.substr(start);
  if (in_terms)
    return terms_of(event.substr(0, event.find('/')), event.substr(event.find_last_of("/,") + 1),
                    sources);

  Offers names = event_names(event, sources);
  const std::string before = event.substr(0, event.rfind(':'));
  const bool is_whole = before.ends_with('}') || before.ends_with('/') ||
                        std::ranges::any_of(names.all, [&](const Offer& offer) {
                          return same_letters(offer.name, before);
                        });
  // "cpu" or "power" could be both an event and a system of tracepoints.
  const bool goes_on = std::ranges::any_of(
      names.all, [&](const Offer& offer) { return offer.name.starts_with(before + ":"); });
  if (event.ends_with(':') && is_whole && !goes_on) {
    Offers modifiers;
    for (const auto& [letter, meaning] : kCommonModifiers)
      modifiers.all.push_back({letter, meaning});
    return modifiers;
  }
  if (in_group) keep_group_open(names);
  return names;
}

Offers complete_metrics(const std::string& text) {
  EventSources sources(sysfs_root());
  Offers offers{text.substr(text.rfind(',') + 1)};
  add_category(Category::kMetric, sources, offers);
  return offers;
}

Offers complete_pattern(const std::string& text) {
  EventSources sources(sysfs_root());
  Offers offers = text.empty() ? Offers() : event_names(text, sources);
  if (!text.empty()) add_category(Category::kMetric, sources, offers);
  for (const std::string_view name : kCategoryNames)
    offers.all.push_back({std::string(name), "Every event of this category"});
  return offers;
}

}  // namespace perftally
