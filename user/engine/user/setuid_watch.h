// Detects that the kernel has removed a task's inherited events, so that the user engine can mark
// its totals as incomplete.
//
// The kernel does so at an exec that leaves the process not dumpable: the exec of a program that is
// setuid or setgid, has file capabilities, or cannot be read. The side-band events then write an
// exit record between the exec's comm record and the mmap record of the new program. An exec that
// fails before it has mapped its program, as under a very low `ulimit -v`, looks the same.
#pragma once

#include <unordered_set>

#include "model/records/records.h"

namespace perftally {

class SetuidWatch {
 public:
  // Takes the comm, mmap, exit and lost records of the target, in order of time.
  void consume(const Record& record) {
    if (const auto* comm = std::get_if<CommRecord>(&record.body); comm != nullptr && comm->is_exec)
      in_exec_.insert(record.tid);
    if (std::holds_alternative<MappingRecord>(record.body)) in_exec_.erase(record.tid);
    // An mmap record may be among the lost ones.
    if (std::holds_alternative<LostRecord>(record.body)) in_exec_.clear();
    if (std::holds_alternative<ExitRecord>(record.body)) found_ |= in_exec_.erase(record.tid) > 0;
  }

  // Whether a task has lost its events. It stays true, because nothing reports when the last
  // descendant of that task has exited.
  bool found() const { return found_; }

 private:
  std::unordered_set<Tid> in_exec_;
  bool found_ = false;
};

}  // namespace perftally
