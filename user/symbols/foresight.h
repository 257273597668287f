// The part of a live run that looks at processes while they are there, and keeps what it finds
// until their records are followed.
#pragma once

#include "symbols/live_files.h"
#include "symbols/processes.h"

namespace perftally {

class Foresight {
 public:
  struct Finding {
    std::shared_ptr<Binary> binary;
    std::shared_ptr<JitMap> jit;
  };

  // Both must outlive it.
  Foresight(const Naming& naming, const Messages& messages) : messages_(messages), files_(naming) {}

  LiveFiles& files() { return files_; }
  void foresee(const Record& record);
  // What was found for the record, which is now being followed.
  Finding take(const Record& record);
  // Reads the process's mappings from /proc, but for those that records yet to be followed have
  // changed. False if the process is gone.
  bool read_process(Pid pid, Process& process);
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
    std::shared_ptr<JitMap> jit;
  };

  static std::optional<Change> change_in(const Record& record);
  Finding look_for(const MappingRecord& mapping, std::uint64_t time_ns, Pid pid, Tid thread);
  Finding note_birth(const Record& record, Pid parent);

  const Messages& messages_;
  LiveFiles files_;
  // By time.
  std::multimap<std::uint64_t, Change> waiting_;
  std::unordered_map<Pid, Running> running_;
};

}  // namespace perftally
