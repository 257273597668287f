// The pipes of `stat --control`, through which a script enables and disables counting, as in perf.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"

namespace perftally {

class Control {
 public:
  // "fifo:CONTROL[,ACK]" or "fd:CONTROL[,ACK]".
  explicit Control(std::string_view spec);

  // -1 once the other end has closed.
  int fd() const { return orders_.get(); }
  // Reads one command when fd() is readable. Returns it trimmed, or "" if there was none.
  std::string take_order();
  void acknowledge() const;

 private:
  Fd orders_;
  Fd answers_;
};

}  // namespace perftally
