#include "cli/measure.h"

#include "cli/console.h"
#include "cli/reporter.h"
#include "cli/run.h"
#include "events/layout.h"
#include "events/requested.h"
#include "output/openings.h"
#include "session/choice.h"

namespace perftally {

namespace {

void print_plan(const MeasureOptions& options) {
  // A plan must not take the place of a profile.
  const Format format = options.view.format.value_or(Format::kTable);
  Destination destination(holds_stacks(format) ? std::nullopt : options.view.path,
                          options.default_fd);
  const Plan plan = make_plan(options.request, requested_events(options.request));
  write_openings(first_choice(options.request.engine, plan), list_openings(plan),
                 holds_stacks(format) ? Format::kTable : format,
                 [&](std::string_view text) { destination.write(text); });
  destination.commit();
}

}  // namespace

int measure(const MeasureOptions& options, const Ending& ending) {
  if (options.dry_run) {
    print_plan(options);
    return 0;
  }
  // Before signals are blocked, so that Ctrl-C still works while a named pipe waits for its reader.
  Destination destination(options.view.path, options.default_fd);
  options.view.check_destination(destination.is_terminal());
  destination.require_room();
  const Launcher launcher;
  Run run(launcher, options.request, options.command, console_messages(options.view.verbose),
          ending.witness);
  // So that a wrong name is found before the command runs.
  options.view.choose_event(run.info().events);
  destination.give_up_when([&] { return run.waiter().told_to_end(); });
  if (const int signal = run.start()) return 128 + signal;

  Session& session = run.session();
  Reporter reporter(options.view, options.schedule.interval_ns.has_value(), destination);
  bool delayed = options.schedule.delay_ns.has_value();
  const auto after_delay = [&] {
    reporter.skip(session.snapshot());
    delayed = false;
  };
  const auto after_interval = [&] {
    reporter.print_interval(run.info(), session.snapshot());
    session.forget_idle_rows();
  };
  const Waiter::Wake wake = run.follow(options.schedule, {after_delay, after_interval});

  Snapshot last = session.finish();
  if (delayed) {
    print_warning("the run ended before the delay of -D did, so nothing was counted");
    last = nothing_of(std::move(last));
  }
  // A command may have the terminal in a mode of its own, so it ends before results are shown
  // there. Elsewhere they come first: whoever sent a signal may not wait for a command that
  // lingers.
  const bool command_first =
      wake.cause == Waiter::Wake::Cause::kCommandEnded || destination.is_terminal();
  const int status = command_first ? run.settle(wake) : 0;
  if (ending.conclude)
    ending.conclude(run.info(), std::move(last), destination);
  else
    reporter.print_last(run.info(), std::move(last));
  return command_first ? status : run.settle(wake);
}

}  // namespace perftally
