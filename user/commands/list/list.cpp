// `perftally list`: the events and metrics of this machine, and which of them open.
#include <fmt/core.h>

#include "base/strings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/options/options.h"
#include "cli/output/destinations.h"
#include "commands/list/listing.h"
#include "commands/list/selection.h"
#include "commands/list/survey.h"
#include "events/catalog/catalogue.h"

namespace perftally {
namespace {

constexpr const char* kListExamples =
    "  perftally list\n"
    "  perftally list hw sw\n"
    "  perftally list miss --usable\n"
    "  perftally list 'sched:*'\n"
    "  perftally list metric --format json";

class Lister {
 public:
  Lister(const std::vector<std::string>& words, bool only_usable)
      : selection_(words), only_usable_(only_usable) {}

  std::vector<ListedEvent> find() && {
    for (std::size_t index = 0; index < kCategoryNames.size(); ++index)
      if (const auto category = static_cast<Category>(index); selection_.wants(category))
        add(category);

    if (found_.empty()) {
      const auto& patterns = selection_.patterns();
      const std::string hint = patterns.empty() ? "" : suggest(patterns.front(), passed_over_);
      print_warning(fmt::format("no event {}matches{}{}", only_usable_ ? "that opens here " : "",
                                hint.empty() ? "" : "; ", hint));
    }
    if (found_.empty() || selection_.patterns().empty())
      for (const Error& gap : gaps_) print_warning(gap.with_hint());
    return std::move(found_);
  }

 private:
  void add(Category category) {
    std::vector<ListedEvent> all;
    try {
      all = catalogue(category, sources_);
    } catch (const Error& error) {
      if (selection_.names(category)) throw;
      gaps_.push_back(error);
    }
    if (category == Category::kVendor && sources_.vendor().lack())
      gaps_.push_back(*sources_.vendor().lack());

    for (ListedEvent& event : all) {
      if (!selection_.wants(event))
        passed_over_.push_back(event.name);
      else if (survey_.examine(event) &&
               (!only_usable_ || event.openness.status >= Openness::Status::kUserMode))
        found_.push_back(std::move(event));
    }
  }

  Selection selection_;
  bool only_usable_;
  EventSources sources_{sysfs_root()};
  Survey survey_{sources_};
  std::vector<ListedEvent> found_;
  std::vector<std::string> passed_over_;
  // The reasons why whole categories could not be listed.
  std::vector<Error> gaps_;
};

}  // namespace

int run_list(std::span<const std::string> arguments) {
  FormatMenu menu{{"table", "json"}};
  bool only_usable = false;
  std::vector<std::string> paths;
  Parser parser("list",
                "Show events and metrics, and whether each opens for you. A PATTERN is a part of a "
                "name, a glob, or one of hw, cache, sw, tool, pmu, vendor, tracepoint and metric.",
                kListExamples, Parser::Takes::kWords);
  parser.name_operands("[PATTERN...]");
  parser.section("Output");
  parser.flag("--usable", "Show only the events that open for you", [&] { only_usable = true; });
  add_format_option(parser, menu);
  add_output_option(parser, paths);
  parser.refuse("-j,--json", "use --format json, whose fields are perftally's own");
  const auto words = parser.parse(arguments);
  if (!words) return 0;

  Destinations destinations(name_outputs(paths, menu));
  const std::vector<ListedEvent> events = Lister(*words, only_usable).find();
  destinations.write_and_close([&](std::size_t index, const Sink& sink) {
    const bool as_json = menu.names[destinations.output(index).format] == "json";
    (as_json ? write_listing_json : write_listing_table)(events, sink);
  });
  return 0;
}

}  // namespace perftally
