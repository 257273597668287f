// Ends what a command has started, however fast that forks.
#pragma once

#include <vector>

#include "host/tasks.h"

namespace perftally {

// While one lives, a process that loses its parent becomes perftally's child, and so can be found.
// But if perftally has other children, such as those of a shell that became it, their orphans would
// come too. Then only what is below the command at first is ended.
class Orphans {
 public:
  // Make it before the command is told to end.
  explicit Orphans(Pid command);
  Orphans(const Orphans&) = delete;
  Orphans& operator=(const Orphans&) = delete;
  ~Orphans();

  // Sends SIGTERM to them and to all below them. Call it once the command has been reaped.
  void end() const;

 private:
  bool adopts_ = false;
  std::vector<ProcessHandle> known_;
};

}  // namespace perftally
