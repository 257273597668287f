#include "cli/run/job.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "cli/console.h"
#include "cli/run/subreaper.h"

namespace perftally {
namespace {

constexpr int kSigtermAfterMs = 2000;
constexpr int kSigkillAfterMs = 3000;

}  // namespace

Job::Job(std::vector<std::string> arguments, const std::function<void()>& restore,
         const Command::Spawn& spawn)
    : command_(std::move(arguments), restore, spawn), terminal_(foreground_terminal()) {}

Job::~Job() {
  if (command_.running()) command_.detach();
}

std::optional<Job::Terminal> Job::foreground_terminal() {
  Terminal terminal{.fd = Fd(open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK))};
  if (!terminal.fd || tcgetpgrp(terminal.fd.get()) != getpgrp() ||
      tcgetattr(terminal.fd.get(), &terminal.modes) != 0)
    return std::nullopt;
  return terminal;
}

void Job::reclaim_terminal(bool with_modes) const {
  if (!terminal_) return;
  // Leave the terminal to any other live process group, such as the shell's after Ctrl-Z and `bg`.
  const pid_t holder = tcgetpgrp(terminal_->fd.get());
  if (holder != getpgrp() && holder != raw(pid()) && kill(-holder, 0) == 0) return;

  sigset_t stop;
  sigset_t mask;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &stop, &mask);
  tcsetpgrp(terminal_->fd.get(), getpgrp());
  if (with_modes) tcsetattr(terminal_->fd.get(), TCSANOW, &terminal_->modes);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

int Job::wait() {
  const int status = command_.wait();
  // A command that exits by itself may have meant to change the modes, as stty does.
  reclaim_terminal(status > 128);
  return status;
}

int Job::end(int signal) {
  const Subreaper subreaper(pid());
  process().send(signal);
  process().send(SIGCONT);
  // An interactive shell, which leads its own process group in our session, exits only on SIGHUP.
  if (terminal_ && getpgid(raw(pid())) == raw(pid()) && getsid(raw(pid())) == getsid(0))
    process().send(SIGHUP);

  if (!process().ended(kSigtermAfterMs) && signal != SIGTERM) process().send(SIGTERM);
  if (!process().ended(kSigkillAfterMs)) {
    print_warning(fmt::format("killing the command, which did not end within {} s",
                              (kSigtermAfterMs + kSigkillAfterMs) / 1000));
    process().send(SIGKILL);
  }
  const int status = command_.wait();
  subreaper.end();
  reclaim_terminal(true);
  return status;
}

}  // namespace perftally
