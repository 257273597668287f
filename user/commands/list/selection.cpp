#include "commands/list/selection.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/strings.h"

namespace perftally {
namespace {

// The category words of `perf list`, which are accepted too. Its `sw` includes the tool events.
constexpr auto kCategoryWords = std::to_array<std::pair<std::string_view, Category>>({
    {"hw", Category::kHardware},
    {"hwcache", Category::kCache},
    {"sw", Category::kSoftware},
    {"sw", Category::kTool},
    {"software", Category::kTool},
    {"pfm", Category::kVendor},
    {"tracepoints", Category::kTracepoint},
    {"metrics", Category::kMetric},
    {"metricgroup", Category::kMetric},
});

bool name_matches(const std::string& name, const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos)
    return lower(name).find(pattern) != std::string::npos;
  return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace

Selection::Selection(const std::vector<std::string>& words) {
  for (const std::string& typed : words) {
    for (const std::string_view piece : split(typed, ", \t\r\n")) {
      const std::string word = lower(piece);
      std::set<Category> meant;
      for (std::size_t index = 0; index < kCategoryNames.size(); ++index)
        if (word == kCategoryNames.at(index)) meant.insert(static_cast<Category>(index));
      for (const auto& [other, category] : kCategoryWords)
        if (word == other) meant.insert(category);
      if (meant.empty()) patterns_.push_back(word);
      categories_.merge(meant);
    }
  }
}

bool Selection::wants(const ListedEvent& event) const {
  return patterns_.empty() || std::ranges::any_of(patterns_, [&](const std::string& pattern) {
           const auto matches = [&](const std::string& name) {
             return name_matches(name, pattern);
           };
           return matches(event.name) || std::ranges::any_of(event.aliases, matches);
         });
}

}  // namespace perftally
