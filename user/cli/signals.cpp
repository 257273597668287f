#include "cli/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace perftally {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGQUIT, SIGHUP};

std::atomic<bool> took_signal = false;

}  // namespace

Signals::Signals() {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : kStopSignals) sigaddset(&wanted, number);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler == SIG_IGN) sigdelset(&wanted, SIGHUP);  // as it is under nohup

  // With these blocked, a closed pipe or a file size limit makes write() fail instead of killing
  // us.
  sigset_t blocked = wanted;
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked, number);
  sigprocmask(SIG_BLOCK, &blocked, &old_mask_);

  // Where SIGCHLD is ignored, the kernel discards a child's exit status.
  struct sigaction by_default {};
  by_default.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &by_default, &old_child_action_);
  fd_ = checked_fd(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals");
}

std::optional<Signals::Received> Signals::take() const {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  took_signal = true;
  const auto number = static_cast<int>(info.ssi_signo);
  return Received{number, info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
}

bool Signals::any_received() {
  sigset_t waiting;
  sigpending(&waiting);
  return took_signal || std::ranges::any_of(kStopSignals, [&](int number) {
           return sigismember(&waiting, number) == 1;
         });
}

void Signals::restore_dispositions() const {
  sigaction(SIGCHLD, &old_child_action_, nullptr);
}

void Signals::restore_mask() const {
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

}  // namespace perftally
