// Ends what a command has started, however fast that forks.
#pragma once

#include <set>

#include "base/ids.h"

namespace perftally {

// While one lives, a process that loses its parent becomes perftally's child, and so can be found.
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
  void stop_all(std::set<Pid>& stopped) const;

  // Children that are not the command's, such as those of a shell that became perftally.
  std::set<Pid> strangers_;
};

}  // namespace perftally
