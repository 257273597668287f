// Terminates the descendants of a launched command, however fast they fork.
#pragma once

#include <vector>

#include "host/tasks.h"

namespace perftally {

// While this object exists, perftally is a child subreaper: orphans become its children, and so can
// be found. If perftally has other children, as when a shell has exec'd it, it would adopt their
// orphans too. In that case only the descendants that exist at construction are terminated.
class Subreaper {
 public:
  // Construct it before the command is signalled.
  explicit Subreaper(Pid command);
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;
  ~Subreaper();

  // Sends SIGTERM to all descendants. Call it after the command has been reaped. A process that
  // ignores SIGTERM, or that had detached itself before construction, keeps running.
  void end() const;

 private:
  bool is_subreaper_ = false;
  std::vector<ProcessHandle> descendants_;
};

}  // namespace perftally
