// The pipes of `stat --control`, through which a script enables and disables counting, as in perf.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"

namespace perftally {

class ControlChannel {
 public:
  // "fifo:CONTROL[,ACK]" or "fd:CONTROL[,ACK]".
  explicit ControlChannel(std::string_view spec);

  // -1 once the other end has closed.
  int fd() const { return control_fd_.get(); }
  // Reads one command when fd() is readable. Returns it trimmed, or "" if there was none.
  std::string read_command();
  void acknowledge() const;

 private:
  Fd control_fd_;
  Fd ack_fd_;
};

}  // namespace perftally
