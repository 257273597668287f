#include "cli/measure.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/reporter.h"
#include "cli/waiter.h"
#include "events/layout.h"
#include "output/openings.h"
#include "session/choice.h"
#include "session/session.h"

namespace perftally {
namespace {

using Cause = Waiter::Wake::Cause;

// Returns the limit as it was.
rlimit raise_descriptor_limit() {
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  const rlimit raised{old.rlim_max, old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return old;
}

// Prints each interval but the last, and returns what ended the run.
Waiter::Wake run_until_end(const Schedule& schedule, std::uint64_t start_ns, Waiter& waiter,
                           Session& session, Reporter& reporter) {
  std::optional<std::uint64_t> end_ns;
  if (schedule.timeout_ns) end_ns = start_ns + *schedule.timeout_ns;
  if (!schedule.interval_ns) return waiter.wait(end_ns);

  const std::uint64_t interval_ns = *schedule.interval_ns;
  for (std::uint64_t number = 1;; ++number) {
    // Ticks stay on their grid. Those that passed while perftally was held up are left out.
    const std::uint64_t tick_ns =
        start_ns + ((now_ns() - start_ns) / interval_ns + 1) * interval_ns;
    const Waiter::Wake wake = waiter.wait(std::min(tick_ns, end_ns.value_or(tick_ns)));
    const bool timed_out = end_ns && now_ns() >= *end_ns;
    if (wake.cause != Cause::kDeadline || timed_out || number == schedule.interval_count)
      return wake;
    reporter.print_interval(session.info(), session.snapshot());
    session.forget_idle_rows();
  }
}

int settle_job(Job& job, const Waiter::Wake& wake) {
  if (wake.cause == Cause::kCommandEnded) return job.wait();
  if (wake.cause == Cause::kSignal) return job.end(wake.signal);
  job.end(SIGTERM);
  return 0;
}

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

int measure(MeasureOptions options, const Ending& ending) {
  if (options.dry_run) {
    print_plan(options);
    return 0;
  }
  const rlimit descriptors = raise_descriptor_limit();
  // Before signals are blocked, so that Ctrl-C still works while a named pipe waits for its reader.
  Destination destination(options.view.path, options.default_fd);
  options.view.check_destination(destination.is_terminal());
  const Signals signals;
  std::optional<Job> job;
  if (!options.command.empty()) {
    job.emplace(options.command, [&] {
      setrlimit(RLIMIT_NOFILE, &descriptors);
      signals.restore();
    });
  }
  Target& target = options.request.target;
  if (target.is_command()) {
    target.tasks = {leader_of(job->pid())};
    target.drops_events = changes_identity(options.command.front());
  }

  Waiter waiter(target, signals, job ? &*job : nullptr);
  Session session(options.request, console_messages(options.view.verbose), ending.witness);
  // So that a wrong name is found before the command runs.
  options.view.choose_event(session.info().events);
  if (const auto signal = job ? signals.take() : std::nullopt) return 128 + signal->number;

  destination.give_up_when([&] { return waiter.told_to_end(); });
  session.start();
  const std::uint64_t start_ns = session.start_ns();
  if (job) job->release();
  Reporter reporter(options.view, options.schedule.interval_ns.has_value(), destination);
  const Waiter::Wake wake = run_until_end(options.schedule, start_ns, waiter, session, reporter);

  Snapshot last = session.finish();
  // A command may have the terminal in a mode of its own, so it ends before results are shown
  // there. Elsewhere they come first: whoever sent a signal may not wait for a command that
  // lingers.
  const bool command_first = wake.cause == Cause::kCommandEnded || destination.is_terminal();
  int status = job && command_first ? settle_job(*job, wake) : 0;
  if (ending.conclude)
    ending.conclude(session.info(), std::move(last), destination);
  else
    reporter.print_last(session.info(), std::move(last));
  if (job && !command_first) status = settle_job(*job, wake);
  return status;
}

}  // namespace perftally
