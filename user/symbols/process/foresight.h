// The part of a live run that looks at processes while they are there, and keeps what it finds
// until their records are followed.
#pragma once

#include "symbols/files/live_files.h"
#include "symbols/jit/jit_watch.h"
#include "symbols/process/processes.h"

namespace perftally {

class Foresight {
 public:
  struct Finding {
    std::shared_ptr<Binary> binary;
    std::shared_ptr<JitMap> jit;
  };

  // All must outlive it.
  Foresight(const Naming& naming, MemoryBudgets& budgets, const Messages& messages)
      : budgets_(budgets), files_(naming, budgets), jit_maps_(budgets, messages) {}

  LiveFiles& files() { return files_; }
  JitWatch& jit_maps() { return jit_maps_; }
  void foresee(const Record& record);
  // What was found for the record, which is now being followed.
  Finding take(const Record& record);
  // Reads the process's mappings from /proc, but for those that records yet to be followed have
  // changed. False if the process is gone.
  bool read_process(Pid pid, Processes& processes);
  // Adds the mappings that no record has told of. Where one has replaced another, nothing says
  // when, so those addresses have no mapping until the next call.
  void compare_with_proc(Pid pid, Processes& processes);
  // Null if there is no room.
  std::shared_ptr<JitMap> jit_of(Pid pid, Tid thread);
  // Lets go of unused files, and of processes whose exits were never told.
  void sweep(Processes& processes);

 private:
  // A new mapping, or with the size 0 a birth or an exec.
  struct Change {
    Pid pid{};
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    Finding finding;
  };
  struct Running {
    // The nearest first.
    std::vector<Tid> ancestors;
    // 0 if no record has told it, as for a launched command, which begins with its exec.
    std::uint64_t birth_ns = 0;
    std::uint64_t first_exec_ns = 0;
  };

  static std::optional<Change> change_in(const Record& record);
  std::vector<Tid> thread_and_ancestors(Pid pid, Tid thread) const;
  // Empty if /proc shows another program by now.
  std::optional<std::vector<const Change*>> waiting_mappings_of(Pid pid) const;
  Finding look_for(const MappingRecord& mapping, std::uint64_t time_ns, Pid pid, Tid thread);
  Finding note_birth(const Record& record, Pid parent);

  MemoryBudgets& budgets_;
  LiveFiles files_;
  JitWatch jit_maps_;
  // By time.
  std::multimap<std::uint64_t, Change> waiting_;
  std::unordered_map<Pid, Running> running_;
};

}  // namespace perftally
