#include "commands/stat/stat_run.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "cli/console.h"
#include "commands/stat/cgroup_subtrees.h"
#include "host/cpu_times.h"

namespace perftally {

StatRun::StatRun(const StatOptions& options, Run& run, ControlChannel* control,
                 StatPrinter& printer, ReportWarnings& warnings)
    : options_(options),
      run_(run),
      control_(control),
      printer_(printer),
      warnings_(warnings),
      // Rows are added up across intervals, unless each interval is only printed.
      intervals_(run.session(), options.measure.schedule.interval_ns && !options.summary
                                    ? IntervalStream::IdleRows::kForget
                                    : IntervalStream::IdleRows::kKeep),
      filter_(!options.starts_disabled),
      delayed_(options.measure.schedule.delay_ns.has_value()) {}

// perf's status lines are printed only with perf's formats. They would make perftally's own JSON or
// CSV invalid, since both go to standard error.
void StatRun::announce(const std::string& text) const {
  if (options_.layout && !options_.quiet)
    print_plain(text);
  else
    printer_.messages().explain(text);
}

Waiter::Wake StatRun::count() {
  if (options_.starts_disabled) announce("Events disabled");
  if (ControlChannel* control = control_)
    run_.set_hooks_after_failure({.input = [=] { return control->fd(); },
                                  .on_input =
                                      [=] {
                                        if (!control->read_command().empty())
                                          control->acknowledge();
                                      }});
  const auto after_interval = [&] {
    filter_.add_interval(intervals_.next());
    print_interval();
    printer_.destinations().require_any();
  };
  const Waiter::Wake wake = run_.run_schedule(
      options_.measure.schedule,
      {.after_delay = [&] { end_delay(); },
       .after_interval = after_interval,
       .input = [&] { return control_ != nullptr && !delayed_ ? control_->fd() : -1; },
       .on_input = [&] { handle_control_command(); }});
  filter_.add_interval(intervals_.last(run_.finish()));
  if (printer_.is_command_run())
    if (const auto used = times_of_child(run_.job()->pid()))
      usage_ = {used->user_ns, used->system_ns};
  return wake;
}

void StatRun::end_delay() {
  filter_.add_interval(intervals_.next());
  filter_.take();
  delay_ns_ = filter_.elapsed_ns();
  filter_.set_all(true);
  delayed_ = false;
  announce("Events enabled");
}

void StatRun::handle_control_command() {
  const std::string line = control_->read_command();
  const std::size_t blank = std::min(line.find_first_of(kBlanks), line.size());
  const std::string verb = lower(line.substr(0, blank));
  if (verb == "enable" || verb == "disable") {
    try {
      set_enabled(verb == "enable", std::string(trim(line.substr(blank))));
    } catch (const std::exception&) {
      control_->acknowledge();  // The command may be waiting for it.
      throw;
    }
  } else if (verb == "evlist") {
    for (const EventInfo& event : run_.info().events) announce(event.name);
  } else if (verb != "ping" && verb != "stop") {
    if (!line.empty())
      printer_.messages().warn(fmt::format(
          "--control got '{}'; it takes enable [EVENT], disable [EVENT], evlist and ping", line));
    return;
  }
  control_->acknowledge();
}

void StatRun::set_enabled(bool on, const std::string& event) {
  const std::string_view state = on ? "enabled" : "disabled";
  filter_.add_interval(intervals_.next());
  bool found = event.empty();
  if (found) filter_.set_all(on);
  for (const EventInfo& info : run_.info().events) {
    if (!equals_ignore_case(info.name, event)) continue;
    found = true;
    if (info.column) filter_.set(*info.column, on);
  }
  if (!found)
    printer_.messages().warn(fmt::format("--control names '{}', which is not counted", event));
  else
    announce(event.empty() ? fmt::format("Events {}", state)
                           : fmt::format("Event {} {}", event, state));
  if (options_.measure.schedule.interval_ns) print_interval();
}

void StatRun::drop_unknown_times(Snapshot& delta, bool is_interval) const {
  const bool is_part = is_interval || options_.starts_disabled || control_ != nullptr;
  const bool is_mistimed = is_part && options_.measure.request.target.is_command();
  for (const EventInfo& event : run_.info().events) {
    if (!event.traits.is_tool || event.traits.kind == "duration_time") continue;
    Tally& total = delta.totals.events[*event.column];
    if (!is_mistimed && total.running_ns == total.enabled_ns) continue;
    total = {};
    for (std::size_t row = 0; row < delta.rows.size(); ++row)
      delta.rows.cells(row)[*event.column] = {};
    printer_.messages().remark(
        fmt::format("{} is not counted, since {}; use task-clock", event.name,
                    is_mistimed ? "the kernel has it only for the whole of a command's run"
                                : "the kernel forgets it when the target ends"));
  }
}

Report StatRun::report_of(Snapshot delta, bool is_interval) const {
  drop_unknown_times(delta, is_interval);
  Report report = reconcile(run_.info(), std::move(delta));
  if (!options_.scales) disable_scaling(report);
  if (const CgroupSelection& cgroups = options_.measure.request.target.cgroups;
      options_.layout && cgroups.merges_descendants)
    sum_cgroup_subtrees(report, cgroups);
  return report;
}

void StatRun::print_interval() {
  Snapshot delta = filter_.take();
  if (options_.summary)
    add(sum_of_intervals_, delta);
  else
    add(sum_of_intervals_, {delta.elapsed_ns, delta.totals, Rows(delta.rows.columns())});
  StatResult result{report_of(std::move(delta), true)};
  result.report.interval_end_ns = filter_.elapsed_ns() - delay_ns_;
  const Report totals_only{.events = result.report.events, .losses = result.report.losses};
  printer_.print(std::move(result));
  warnings_.warn(run_.info(), totals_only);
}

StatResult StatRun::finish() {
  const bool by_interval = options_.measure.schedule.interval_ns.has_value();
  if (by_interval) print_interval();
  StatResult result{
      .report = report_of(by_interval ? std::move(sum_of_intervals_) : filter_.take(), false),
      .is_summary = options_.summary,
      .usage = usage_};
  if (!by_interval) warnings_.warn(run_.info(), result.report);
  return result;
}

}  // namespace perftally
