#include "cli/reporter.h"

#include <utility>

#include "cli/console.h"

namespace perftally {

Reporter::Reporter(const View& view, bool by_interval, Destination& destination)
    : view_(view),
      by_interval_(by_interval),
      destination_(destination),
      caveats_(console_messages(false)) {}

void Reporter::skip(Snapshot snapshot) {
  skipped_ns_ = snapshot.elapsed_ns;
  previous_ = std::move(snapshot);
}

void Reporter::print_interval(const RunInfo& run, Snapshot snapshot) {
  print_last(run, snapshot);
  previous_ = std::move(snapshot);
}

void Reporter::print_last(const RunInfo& run, Snapshot snapshot) {
  const std::uint64_t end_ns = snapshot.elapsed_ns - skipped_ns_;
  Report report = reconcile(run, subtract(std::move(snapshot), previous_));
  report.in_machine_order = view_.is_in_machine_order(run.keys);
  if (by_interval_) report.interval_end_ns = end_ns;

  print(report);
  caveats_.tell(run, report);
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

}  // namespace perftally
