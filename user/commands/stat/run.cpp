#include "commands/stat/run.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "cli/console.h"
#include "commands/stat/subtrees.h"
#include "host/cpu_times.h"

namespace perftally {

StatRun::StatRun(const StatOptions& options, Run& run, Control* control, StatPrinter& printer,
                 Caveats& caveats)
    : options_(options),
      run_(run),
      control_(control),
      printer_(printer),
      caveats_(caveats),
      gate_(!options.starts_disabled),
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
  Session& session = run_.session();
  if (Control* control = control_)
    run_.answer_after_failure({.input = [=] { return control->fd(); },
                               .on_input =
                                   [=] {
                                     if (!control->take_order().empty()) control->acknowledge();
                                   }});
  const auto after_interval = [&] {
    gate_.pass(session.snapshot());
    print_interval();
    printer_.destinations().require_any();
    if (!options_.summary) session.forget_idle_rows();
  };
  const Waiter::Wake wake =
      run_.follow(options_.measure.schedule,
                  {.after_delay = [&] { end_delay(); },
                   .after_interval = after_interval,
                   .input = [&] { return control_ != nullptr && !delayed_ ? control_->fd() : -1; },
                   .on_input = [&] { obey(); }});
  gate_.pass(run_.finish(), true);
  if (printer_.is_of_command())
    if (const auto used = times_of_child(run_.job()->pid()))
      usage_ = {used->user_ns, used->system_ns};
  return wake;
}

void StatRun::end_delay() {
  gate_.pass(run_.session().snapshot());
  gate_.take();
  delay_ns_ = gate_.elapsed_ns();
  gate_.set_all(true);
  delayed_ = false;
  announce("Events enabled");
}

void StatRun::obey() {
  const std::string order = control_->take_order();
  const std::size_t blank = std::min(order.find_first_of(kBlanks), order.size());
  const std::string verb = lower(order.substr(0, blank));
  if (verb == "enable" || verb == "disable") {
    try {
      turn(verb == "enable", std::string(trim(order.substr(blank))));
    } catch (const std::exception&) {
      control_->acknowledge();  // The command may be waiting for it.
      throw;
    }
  } else if (verb == "evlist") {
    for (const EventInfo& event : run_.info().events) announce(event.name);
  } else if (verb != "ping" && verb != "stop") {
    if (!order.empty())
      printer_.messages().warn(fmt::format(
          "--control got '{}'; it takes enable [EVENT], disable [EVENT], evlist and ping", order));
    return;
  }
  control_->acknowledge();
}

void StatRun::turn(bool on, const std::string& event) {
  const std::string_view state = on ? "enabled" : "disabled";
  gate_.pass(run_.session().snapshot());
  bool found = event.empty();
  if (found) gate_.set_all(on);
  for (const EventInfo& info : run_.info().events) {
    if (!same_letters(info.name, event)) continue;
    found = true;
    if (info.column) gate_.set(*info.column, on);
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
  if (!options_.scales) leave_unscaled(report);
  if (const CgroupChoice& cgroups = options_.measure.request.target.cgroups;
      options_.layout && cgroups.gathers)
    sum_subtrees(report, cgroups);
  return report;
}

void StatRun::print_interval() {
  Snapshot delta = gate_.take();
  if (options_.summary)
    add(whole_, delta);
  else
    add(whole_, {delta.elapsed_ns, delta.totals, Rows(delta.rows.columns())});
  Sheet sheet{report_of(std::move(delta), true)};
  sheet.report.interval_end_ns = gate_.elapsed_ns() - delay_ns_;
  const Report told{.events = sheet.report.events, .losses = sheet.report.losses};
  printer_.print(std::move(sheet));
  caveats_.tell(run_.info(), told);
}

Sheet StatRun::conclude() {
  const bool by_interval = options_.measure.schedule.interval_ns.has_value();
  if (by_interval) print_interval();
  Sheet sheet{.report = report_of(by_interval ? std::move(whole_) : gate_.take(), false),
              .is_summary = options_.summary,
              .usage = usage_};
  if (!by_interval) caveats_.tell(run_.info(), sheet.report);
  return sheet;
}

}  // namespace perftally
