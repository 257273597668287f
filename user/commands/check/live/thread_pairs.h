// Matches BPF's rows with the threads seen in the records. A tid may be reused, so the match is by
// tid and then by order of exit. It is made once, and serves all events of a live check.
#pragma once

#include <map>
#include <vector>

#include "commands/check/live/thread_history.h"
#include "model/snapshot.h"

namespace perftally {

// It points into the ThreadHistory, which must outlive it.
class ThreadPairs {
 public:
  // The threads that had one tid, as rows and as seen in the records, both in order of exit.
  struct ThreadsWithTid {
    std::vector<std::size_t> rows;
    std::vector<const ThreadHistory::ThreadInstance*> instances;
  };

  ThreadPairs(const Rows& rows, const ThreadHistory& history);

  const std::map<Tid, ThreadsWithTid>& by_tid() const { return by_tid_; }
  // Returns when the last thread of the same process exited, or UINT64_MAX if one never did.
  std::uint64_t end_of_process(const ThreadHistory::ThreadInstance& instance) const;

 private:
  std::map<Tid, ThreadsWithTid> by_tid_;
  // The key is the pid and the time at which the process was created.
  std::map<std::pair<Pid, std::uint64_t>, std::uint64_t> last_exits_ns_;
};

}  // namespace perftally
