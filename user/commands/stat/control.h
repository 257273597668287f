// The channel of --control, on which a script enables and disables the counting.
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
  // Call it when fd() is readable. Trimmed, and empty if there was nothing.
  std::string take_order();
  void acknowledge() const;

 private:
  Fd orders_;
  Fd answers_;
};

}  // namespace perftally
