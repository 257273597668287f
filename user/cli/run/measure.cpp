#include "cli/run/measure.h"

#include "base/clock.h"
#include "cli/console.h"
#include "cli/output/dry_run.h"
#include "cli/output/reporter.h"
#include "cli/progress_line.h"
#include "cli/run/existing_children.h"
#include "cli/run/run.h"
#include "events/planned_opens.h"
#include "events/requested_events.h"
#include "session/engine_choice.h"

namespace perftally {

namespace {

void print_plan(const MeasureOptions& options) {
  // --dry-run must not overwrite a saved profile.
  std::vector<OutputSpec> outputs = options.view.outputs;
  std::erase_if(
      outputs, [](const OutputSpec& one) { return holds_stacks(static_cast<Format>(one.format)); });
  if (outputs.empty()) outputs.emplace_back();
  Destinations destinations(outputs, options.default_fd);
  const Plan plan = make_plan(options.request, requested_events(options.request));
  destinations.write_and_close([&](std::size_t index, const Sink& sink) {
    write_dry_run(preferred_engine(options.request.engine, plan), list_planned_opens(plan),
                  static_cast<Format>(outputs[index].format), sink);
  });
}

// Prints each interval but the last. Clears `delayed` when the delay of -D ends.
Waiter::Wake run_and_print_intervals(Run& run, const MeasureOptions& options, bool shows_progress,
                                     Reporter& reporter, bool& delayed) {
  Session& session = run.session();
  const bool has_command = run.job() != nullptr;
  const ProgressLine progress(has_command);
  Run::Hooks hooks;
  hooks.after_delay = [&] {
    reporter.skip(session.snapshot());
    delayed = false;
  };
  hooks.after_interval = [&] {
    reporter.print_interval(run.info(), session.snapshot());
    session.forget_idle_rows();
  };
  if (shows_progress)
    hooks.show_progress = [&] {
      progress.show(
          describe_progress(now_ns() - session.start_ns(), session.samples_so_far(), has_command));
    };
  return run.run_schedule(options.schedule, hooks);
}

// Returns the command's status.
int record_and_print(Run& run, const MeasureOptions& options, const FinishHook& finish_hook,
                     Destinations& destinations) {
  const bool by_interval = options.schedule.interval_ns.has_value();
  const bool is_record = !finish_hook.on_finish;
  // Intervals that reach a terminal, even through a pipe, show the progress by themselves.
  const bool prints_meanwhile = by_interval && !destinations.are_all_files();
  Reporter reporter(options.view, by_interval, destinations);
  bool delayed = options.schedule.delay_ns.has_value();
  const bool shows_progress =
      is_record && !prints_meanwhile && destinations.has_file() && ProgressLine::is_supported();
  const Waiter::Wake wake =
      run_and_print_intervals(run, options, shows_progress, reporter, delayed);

  Snapshot last = run.finish();
  // `check` prints nothing after a failure, because its partial sources would disagree.
  if (run.has_failed() && !is_record) throw ReportedError();
  if (delayed) {
    print_warning("the run ended before the delay of -D did, so nothing was counted");
    last = empty_like(std::move(last));
  }
  // A command may have the terminal in raw mode, so it must exit before results are shown there.
  // Otherwise results come first, because the sender of a signal may not wait for a slow command.
  const bool command_first =
      wake.cause == Waiter::Wake::Cause::kCommandEnded || destinations.has_terminal();
  int status = command_first ? run.finish_command(wake) : 0;
  if (is_record)
    reporter.print_last(run.info(), std::move(last));
  else
    finish_hook.on_finish(run.info(), std::move(last), destinations);
  if (is_record && options.request.stacks.is_wanted() && !delayed && !run.has_failed())
    warn_of_few_samples(reporter.samples(), options.schedule);
  destinations.close();
  if (!command_first) status = run.finish_command(wake);
  if (run.has_failed()) throw ReportedError();
  if (is_record) print_written_files(options.view, reporter.samples());
  return status;
}

}  // namespace

int measure(const MeasureOptions& options, const FinishHook& finish_hook) {
  if (options.dry_run) {
    print_plan(options);
    return 0;
  }
  Destinations destinations(options.view.outputs, options.default_fd);
  options.view.refuse_binary_on_terminal(destinations);
  const Launcher launcher;
  const Messages messages = console_messages(options.view.verbose);
  Run run(launcher, options.request, options.command, messages, finish_hook.capture);
  // Reject a wrong --event-name before the command runs.
  options.view.choose_event(run.info().events);
  warn_of_existing_children(options.request.target, messages);
  destinations.set_stop_check([&] { return run.waiter().stop_requested(); });
  if (const int signal = run.start()) return 128 + signal;

  int status = 0;
  print_errors_early([&] { status = record_and_print(run, options, finish_hook, destinations); });
  return status;
}

}  // namespace perftally
