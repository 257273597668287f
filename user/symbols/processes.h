// What each process has mapped, as of the last record that was followed.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "model/records.h"
#include "symbols/binary.h"
#include "symbols/jit_map.h"
#include "symbols/range_map.h"

namespace perftally {

struct Region {
  // Null for JIT code.
  std::shared_ptr<Binary> binary;
  // From an address to its offset in the file.
  std::uint64_t to_offset = 0;
};

// A copy costs nothing until one of the two changes.
class AddressSpace {
 public:
  void map(const MappingRecord& mapping, std::shared_ptr<Binary> binary);
  void unmap(std::uint64_t start, std::uint64_t size) { own().erase(start, start + size); }
  const Region* find(std::uint64_t address) const {
    return regions_ ? regions_->find(address) : nullptr;
  }

 private:
  RangeMap<Region>& own();

  std::shared_ptr<RangeMap<Region>> regions_;
};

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
  bool was_sampled = false;
};

class Processes {
 public:
  // Makes an empty one if need be.
  Process& operator[](Pid pid);
  Process* find(Pid pid);

  // These three return the record's process, the last one only if that has ended.
  Process& fork(const Record& record, const ForkRecord& fork);
  Process& exec(const Record& record);
  Process* exit(const Record& record);
  // For a process of which no exit is to be expected.
  void end(Pid pid, std::uint64_t time_ns = 0);
  // Those that have a thread left.
  std::vector<Pid> running() const;
  // Forgets the processes that ended a while before, and have had no sample since.
  void advance(std::uint64_t time_ns);
  void clear();

 private:
  std::unordered_map<Pid, Process> processes_;
  std::deque<std::pair<std::uint64_t, Pid>> expiries_;
  std::uint64_t now_ns_ = 0;
};

}  // namespace perftally
