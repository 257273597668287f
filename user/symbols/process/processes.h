// What each process has mapped, as of the last record that was followed.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "model/records/records.h"
#include "symbols/elf/binary.h"
#include "symbols/jit/jit_map.h"
#include "symbols/process/address_space.h"

namespace perftally {

// What is kept of a process, here and while its records wait.
inline constexpr std::uint64_t kProcessBytes = 512;

struct Process {
  AddressSpace space;
  // Null until it is needed.
  std::shared_ptr<JitMap> jit;
  // Those that are known to run.
  std::unordered_set<Tid> threads;
  // Whether the records since its birth or exec have told all its mappings.
  bool is_complete = false;
  // When it is forgotten, if no thread is left.
  std::uint64_t expiry_ns = 0;
  // When its mappings were last compared with those in /proc.
  std::uint64_t compared_ns = 0;
  bool was_sampled = false;
};

class Processes {
 public:
  // They must outlive it.
  explicit Processes(MemoryBudgets& budgets) : budgets_(budgets) {}

  // Makes an empty one if need be. Without room, that lasts only until the next call.
  Process& operator[](Pid pid);
  Process* find(Pid pid);

  // If the mappings then exceed their budget, the processes that have the most lose theirs.
  void map(Process& process, const MappingRecord& mapping, std::shared_ptr<Binary> binary);

  // These two return the record's process.
  Process& fork(const Record& record, const ForkRecord& fork);
  Process& exec(const Record& record);
  void exit(const Record& record);
  // For a process of which no exit is to be expected.
  void end(Pid pid, std::uint64_t time_ns = 0);
  // Those that have a thread left.
  std::vector<Pid> running() const;
  // Forgets the processes that ended a while before, and have had no sample since.
  void advance(std::uint64_t time_ns);
  void clear();

 private:
  void drop_largest_spaces();

  MemoryBudgets& budgets_;
  std::unordered_map<Pid, Process> processes_;
  Process unlisted_;
  std::deque<std::pair<std::uint64_t, Pid>> expiries_;
  std::uint64_t now_ns_ = 0;
};

}  // namespace perftally
