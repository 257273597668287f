#include "cli/run.h"

#include <algorithm>

#include "base/clock.h"

namespace perftally {

Run::Run(const Launcher& launcher, Request request, const std::vector<std::string>& command,
         const Messages& messages, Witness* witness, const Launcher::BeforeExec& before_exec)
    : launcher_(launcher),
      job_(command.empty() ? nullptr : launcher.launch(command, before_exec)),
      waiter_(aim(request, command), launcher.signals(), job_.get()),
      session_(request, messages, witness) {}

const Target& Run::aim(Request& request, const std::vector<std::string>& command) const {
  Target& target = request.target;
  if (target.is_command()) {
    target.tasks = {leader_of(job_->pid())};
    target.drops_events = changes_identity(command.front());
  }
  return target;
}

int Run::start() {
  if (const auto signal = job_ ? launcher_.signals().take() : std::nullopt) return signal->number;
  session_.start();
  if (job_) job_->release();
  return 0;
}

Waiter::Wake Run::wait(std::optional<std::uint64_t> deadline_ns, const Hooks& hooks) {
  for (;;) {
    const Waiter::Wake wake = waiter_.wait(deadline_ns, hooks.input());
    if (wake.cause != Waiter::Wake::Cause::kInput) return wake;
    hooks.on_input();
  }
}

Waiter::Wake Run::follow(const Schedule& schedule, const Hooks& hooks) {
  constexpr auto kDeadline = Waiter::Wake::Cause::kDeadline;
  std::uint64_t start_ns = session_.start_ns();
  if (schedule.delay_ns) {
    const Waiter::Wake wake = wait(start_ns + *schedule.delay_ns, hooks);
    if (wake.cause != kDeadline) return wake;
    hooks.after_delay();
    start_ns = now_ns();
  }
  std::optional<std::uint64_t> end_ns;
  if (schedule.timeout_ns) end_ns = start_ns + *schedule.timeout_ns;
  if (!schedule.interval_ns) return wait(end_ns, hooks);

  const std::uint64_t interval_ns = *schedule.interval_ns;
  for (std::uint64_t number = 1;; ++number) {
    // Ticks stay on their grid. Those that passed while perftally was held up are left out.
    const std::uint64_t tick_ns =
        start_ns + ((now_ns() - start_ns) / interval_ns + 1) * interval_ns;
    const Waiter::Wake wake = wait(std::min(tick_ns, end_ns.value_or(tick_ns)), hooks);
    const bool timed_out = end_ns && now_ns() >= *end_ns;
    if (wake.cause != kDeadline || timed_out || number == schedule.interval_count) return wake;
    hooks.after_interval();
  }
}

int Run::settle(const Waiter::Wake& wake) {
  if (!job_) return 0;
  if (wake.cause == Waiter::Wake::Cause::kCommandEnded) return job_->wait();
  if (wake.cause == Waiter::Wake::Cause::kSignal) return job_->end(wake.signal);
  job_->end(SIGTERM);
  return 0;
}

}  // namespace perftally
