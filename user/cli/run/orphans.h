// Terminates the descendants of a launched command, however fast they fork.
#pragma once

#include <vector>

#include "host/tasks.h"

namespace perftally {

// While this object exists, perftally is a child subreaper: orphans become its children, and so can
// be found. If perftally has other children, as when a shell has exec'd it, it would adopt their
// orphans too. In that case only the descendants that exist at construction are terminated.
class Orphans {
 public:
  // Construct it before the command is signalled.
  explicit Orphans(Pid command);
  Orphans(const Orphans&) = delete;
  Orphans& operator=(const Orphans&) = delete;
  ~Orphans();

  // Sends SIGTERM to all descendants. Call it after the command has been reaped.
  void end() const;

 private:
  bool adopts_ = false;
  std::vector<ProcessHandle> known_;
};

}  // namespace perftally
