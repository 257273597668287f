// Receives the signals that stop a run (SIGINT, SIGTERM, SIGQUIT and SIGHUP) through a signalfd.
#pragma once

#include <csignal>
#include <optional>

#include "base/fd.h"

namespace perftally {

class Signals {
 public:
  struct Received {
    int number;
    // Set if a key such as Ctrl-C sent the signal, which the whole foreground process group then
    // received.
    bool from_terminal;
  };

  // Blocks the signals permanently. Construct it before starting any thread or child.
  Signals();

  // Readable while a signal is pending.
  int fd() const { return fd_.get(); }
  std::optional<Received> take() const;

  // Returns whether a stop signal is pending, or has ever been taken.
  static bool any_received();

  // Call these in a child. They restore what perftally was started with.
  void restore_dispositions() const;
  void restore_mask() const;
  const sigset_t& original_mask() const { return old_mask_; }

 private:
  sigset_t old_mask_{};
  struct sigaction old_child_action_ {};
  Fd fd_;
};

}  // namespace perftally
