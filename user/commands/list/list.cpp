// `perftally list`: the events and metrics of this machine, and which of them open.
#include "commands/list/list.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "cli/console.h"
#include "cli/options/options.h"
#include "cli/output/destinations.h"
#include "commands/list/event_list_probe.h"
#include "commands/list/print_list.h"
#include "commands/list/selection.h"
#include "events/catalog/catalog.h"

namespace perftally {
namespace {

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
      const std::string hint = patterns.empty() ? "" : suggest(patterns.front(), unmatched_);
      print_warning(fmt::format("no event {}matches{}{}", only_usable_ ? "that opens here " : "",
                                hint.empty() ? "" : "; ", hint));
    }
    if (found_.empty() || selection_.patterns().empty())
      for (const Error& category_error : category_errors_)
        print_warning(category_error.with_hint());
    return std::move(found_);
  }

 private:
  void add(Category category) {
    std::vector<ListedEvent> all;
    try {
      all = list_catalog(category, sources_);
    } catch (const Error& error) {
      if (selection_.names(category)) throw;
      category_errors_.push_back(error);
    }
    if (category == Category::kVendor && sources_.vendor().load_error())
      category_errors_.push_back(*sources_.vendor().load_error());

    for (ListedEvent& event : all) {
      if (!selection_.wants(event))
        unmatched_.push_back(event.name);
      else if (probe_.fill_in(event) &&
               (!only_usable_ || event.availability.status >= Availability::Status::kUserMode))
        found_.push_back(std::move(event));
    }
  }

  Selection selection_;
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
