#include "cli/reporter.h"

#include <fmt/core.h>

#include <utility>

#include "base/strings.h"
#include "cli/console.h"
#include "model/cut_stacks.h"
#include "output/losses.h"

namespace perftally {

void Reporter::print_interval(const RunInfo& run, Snapshot snapshot) {
  print_last(run, snapshot);
  previous_ = std::move(snapshot);
}

void Reporter::print_last(const RunInfo& run, Snapshot snapshot) {
  const std::uint64_t end_ns = snapshot.elapsed_ns;
  const Losses losses = snapshot.totals.losses;
  Report report = reconcile(run, subtract(std::move(snapshot), previous_));
  report.in_machine_order = view_.is_in_machine_order(run.keys);
  if (by_interval_) report.interval_end_ns = end_ns;

  print(report);
  if (report.profile) explain_stacks(run, report);
  // The other remedies are for a live run.
  for (const std::string& text :
       explain_losses(run.file ? Losses{.stacks = losses.stacks} : losses, previous_.totals.losses))
    print_warning(text);
  if (run.file) return;
  for (const EventResult& event : report.events) explain(event);
}

void Reporter::print(const Report& report) {
  std::vector<EventInfo> events;
  events.reserve(report.events.size());
  for (const EventResult& event : report.events) events.push_back(event.info);
  OutputOptions options = view_.output_for(report.keys);
  options.event = view_.choose_event(events);

  write_report(report, options, std::exchange(first_, false),
               [&](std::string_view text) { destination_.write(text); });
  destination_.commit();
}

void Reporter::explain_stacks(const RunInfo& run, const Report& report) {
  if (!run.by_frame_pointers || warned_of_cuts_) return;
  const std::optional<CutStacks> cut = find_cut_stacks(*report.profile);
  if (!cut) return;
  warned_of_cuts_ = true;
  print_warning(fmt::format(
      "{}% of the stacks look cut short, ending in {}, which may lack frame pointers; record with "
      "--call-graph dwarf, or build with -fno-omit-frame-pointer",
      cut->percent, join(cut->binaries, ", ")));
}

void Reporter::explain(const EventResult& event) {
  const std::string& name = event.info.name;
  // A sample that is being written while its total is read makes an excess of one period.
  if (event.excess > 1 + event.total.count / 100)
    warn_once("the samples of " + name +
              " stand for more than it counted, so its rows are scaled down to fit");
  if (event.status == Status::kNotCounted && event.info.column &&
      (event.total.enabled_ns > 0 || event.info.is_pinned))
    warn_once(name +
              " got no counter, as others held the PMU; use smaller groups, fewer events, "
              "or `sysctl kernel.nmi_watchdog=0`");
  if (event.unweighed)
    warn_once("the samples of " + name + " carry no weights; those of -e mem-loads do");
}

void Reporter::warn_once(const std::string& text) {
  if (warned_.insert(text).second) print_warning(text);
}

}  // namespace perftally
