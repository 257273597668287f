// `perftally list`: the events and metrics of this machine, and which of them open.
#include "commands/list/list.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/strings.h"
#include "cli/console.h"
#include "cli/options/options.h"
#include "cli/output/destinations.h"
#include "commands/list/event_list_probe.h"
#include "commands/list/print_list.h"
#include "events/catalog/catalog.h"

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

bool matches_pattern(const ListedEvent& event, const std::string& pattern) {
  const auto matches = [&](const std::string& name) {
    if (pattern.find_first_of("*?[") == std::string::npos)
      return lower(name).find(pattern) != std::string::npos;
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  return matches(event.name) || std::ranges::any_of(event.aliases, matches);
}

class Lister {
 public:
  // Each word is a category, a glob for a whole name, or a substring of a name, ignoring case. An
  // event must be in one of the categories, if any are given, and match one of the patterns, if any
  // are given.
  Lister(const std::vector<std::string>& words, bool only_usable) : only_usable_(only_usable) {
    for (const std::string& typed : words)
      for (const std::string_view word : split(typed, ", \t\r\n")) select(lower(word));
  }

  std::vector<ListedEvent> find() && {
    for (std::size_t index = 0; index < kCategoryNames.size(); ++index)
      if (const auto category = static_cast<Category>(index);
          categories_.empty() || categories_.contains(category))
        add(category);

    if (found_.empty()) {
      const std::string hint = patterns_.empty() ? "" : suggest(patterns_.front(), unmatched_);
      print_warning(fmt::format("no event {}matches{}{}", only_usable_ ? "that opens here " : "",
                                hint.empty() ? "" : "; ", hint));
    }
    if (found_.empty() || patterns_.empty())
      for (const Error& category_error : category_errors_)
        print_warning(category_error.with_hint());
    return std::move(found_);
  }

 private:
  void select(const std::string& word) {
    std::set<Category> meant;
    for (std::size_t index = 0; index < kCategoryNames.size(); ++index)
      if (word == kCategoryNames.at(index)) meant.insert(static_cast<Category>(index));
    for (const auto& [other, category] : kCategoryWords)
      if (word == other) meant.insert(category);
    if (meant.empty()) patterns_.push_back(word);
    categories_.merge(meant);
  }

  void add(Category category) {
    std::vector<ListedEvent> all;
    try {
      all = list_catalog(category, sources_);
    } catch (const Error& error) {
      if (categories_.contains(category)) throw;
      category_errors_.push_back(error);
    }
    if (category == Category::kVendor && sources_.vendor().load_error())
      category_errors_.push_back(*sources_.vendor().load_error());

    for (ListedEvent& event : all) {
      const auto matches = [&](const std::string& pattern) {
        return matches_pattern(event, pattern);
      };
      if (!patterns_.empty() && std::ranges::none_of(patterns_, matches))
        unmatched_.push_back(event.name);
      else if (probe_.fill_in(event) &&
               (!only_usable_ || event.availability.status >= Availability::Status::kUserMode))
        found_.push_back(std::move(event));
    }
  }

  std::set<Category> categories_;
  std::vector<std::string> patterns_;
  bool only_usable_;
  EventSources sources_{sysfs_root()};
  EventListProbe probe_{sources_};
  std::vector<ListedEvent> found_;
  std::vector<std::string> unmatched_;
  // The reasons why whole categories could not be listed.
  std::vector<Error> category_errors_;
};

class ListCommand : public Subcommand {
 public:
  void declare(Parser& parser) override {
    parser.section("Output");
    parser.flag("--usable", "Show only the events that open for you",
                [this] { only_usable_ = true; });
    add_output_options(parser, choices_);
    parser.reject("-j,--json", "use --format json, whose fields are perftally's own");
  }

  int run(const RunContext& context) override {
    Destinations destinations(make_output_specs(choices_));
    const std::vector<ListedEvent> events = Lister(context.operands, only_usable_).find();
    destinations.write_and_close([&](std::size_t index, const Sink& sink) {
      const bool as_json = choices_.formats[destinations.output(index).format] == "json";
      (as_json ? write_listing_json : write_listing_table)(events, sink);
    });
    return 0;
  }

 private:
  OutputChoices choices_{{"table", "json"}};
  bool only_usable_ = false;
};

}  // namespace

const SubcommandSpec kListCommand{
    .name = "list",
    .summary = "Show events and metrics, and whether each opens here",
    .description =
        "Show events and metrics, and whether each opens for you. A PATTERN is a part of a "
        "name, a glob, or one of hw, cache, sw, tool, pmu, vendor, tracepoint and metric.",
    .examples =
        "  perftally list\n"
        "  perftally list hw sw\n"
        "  perftally list miss --usable\n"
        "  perftally list 'sched:*'\n"
        "  perftally list metric --format json",
    .operands = OperandKind::kEventPatterns,
    .operand_names = "[PATTERN...]",
    .create = create_subcommand<ListCommand>};

}  // namespace perftally
