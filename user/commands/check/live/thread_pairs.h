// Pairs BPF's rows with the threads of the ring, once for all events of a checked run.
#pragma once

#include <map>
#include <vector>

#include "commands/check/live/trail.h"
#include "model/snapshot.h"

namespace perftally {

// Points into the trail.
class ThreadPairs {
 public:
  // The threads that had one tid, from both sides, each in the order of their ends.
  struct Namesakes {
    std::vector<std::size_t> rows;
    std::vector<const Trail::Life*> lives;
  };

  ThreadPairs(const Rows& rows, const Trail& trail);

  const std::map<Tid, Namesakes>& by_tid() const { return by_tid_; }
  // When the last thread of its process exited. The greatest time if one of them never did.
  std::uint64_t end_of_process(const Trail::Life& life) const;

 private:
  std::map<Tid, Namesakes> by_tid_;
  // By pid and birth.
  std::map<std::pair<Pid, std::uint64_t>, std::uint64_t> last_exits_ns_;
};

}  // namespace perftally
