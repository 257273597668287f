// Receives the signals that end a run, and remembers what a launched command must get back.
#pragma once

#include <csignal>
#include <optional>

#include "base/fd.h"

namespace perftally {

class Signals {
 public:
  struct Received {
    int number;
    // From a key such as Ctrl-C, which reaches the whole foreground process group.
    bool from_terminal;
  };

  // Blocks them for good, so make it before any thread or child.
  Signals();

  // Readable while one waits.
  int fd() const { return fd_.get(); }
  std::optional<Received> take() const;

  // Whether one waits, or has ever been taken.
  static bool any_came();

  // In a child: puts back the mask and dispositions that perftally was started with.
  void restore() const;

 private:
  sigset_t old_mask_{};
  struct sigaction old_child_action_ {};
  Fd fd_;
};

}  // namespace perftally
