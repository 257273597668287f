#include "cli/reporter.h"

#include <utility>

#include "cli/console.h"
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

  write_report(report, view_.output_for(run.keys), std::exchange(first_, false),
               [&](std::string_view text) { destination_.write(text); });
  destination_.commit();
  // These remedies are for a live run.
  if (run.file) return;
  for (const std::string& text : explain_losses(losses, previous_.totals.losses))
    print_warning(text);
  for (const EventResult& event : report.events) explain(event);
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
