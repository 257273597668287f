// Finds the tasks from which the kernel has removed their inherited events.
//
// It does so at an exec that leaves the process not dumpable: that of a setuid or setgid program,
// of one with file capabilities, or of one that cannot be read. The side-band events then write an
// exit record between the exec's comm record and the mmap record of the new program.
#pragma once

#include <unordered_set>
#include <vector>

#include "host/tasks.h"
#include "model/records.h"

namespace perftally {

class SetuidWatch {
 public:
  // Takes the comm, mmap, exit and lost records of the target, in order of time.
  void consume(const Record& record);

  // Whether such a task has lived since the last call.
  bool take_uncounted();

 private:
  std::unordered_set<Tid> in_exec_;
  bool found_ = false;
  // Those that may still run. Beyond a few, `has_unwatched_` stands for the rest until the end.
  std::vector<ProcessHandle> processes_;
  bool has_unwatched_ = false;
};

}  // namespace perftally
