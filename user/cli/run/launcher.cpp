#include "cli/run/launcher.h"

#include "cli/run/waiter.h"

namespace perftally {

Launcher::Launcher() {
  getrlimit(RLIMIT_NOFILE, &original_fd_limit_);
  const rlimit raised{original_fd_limit_.rlim_max, original_fd_limit_.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
}

std::unique_ptr<Job> Launcher::launch(std::vector<std::string> words, const BeforeExec& before_exec,
                                      const Command::Spawn& spawn) const {
  const auto restore = [&] {
    setrlimit(RLIMIT_NOFILE, &original_fd_limit_);
    signals_.restore_dispositions();
    if (!spawn) signals_.restore_mask();
    if (before_exec) before_exec();
  };
  return std::make_unique<Job>(std::move(words), restore, spawn);
}

Launcher::ShellResult Launcher::run_shell(const std::string& line,
                                          const BeforeExec& before_exec) const {
  const std::unique_ptr<Job> job = launch({"/bin/sh", "-c", line}, before_exec);
  Waiter waiter({.kind = Target::Kind::kCommand}, signals_, job.get());
  job->release();
  const Waiter::Wake wake = waiter.wait(std::nullopt);
  const int status =
      wake.cause == Waiter::Wake::Cause::kSignal ? job->end(wake.signal) : job->wait();
  return {status, waiter.interruption()};
}

}  // namespace perftally
