// Polls the perf maps of running processes, which gives their lines a time, and closes each map
// when its process ends.
#pragma once

#include <deque>
#include <unordered_map>

#include "base/clock.h"
#include "model/records/records.h"
#include "symbols/jit/jit_map.h"

namespace perftally {

class JitWatch {
 public:
  // Both must outlive it.
  JitWatch(MemoryBudgets& budgets, const Messages& messages)
      : budgets_(budgets), messages_(messages) {}
  JitWatch(const JitWatch&) = delete;
  JitWatch& operator=(const JitWatch&) = delete;

  // Null unless the process is watched.
  std::shared_ptr<JitMap> find(Pid pid) const;
  // Begins to watch it if need be. See PerfMapFile::of_running(). Null if there is no room.
  std::shared_ptr<JitMap> watch(Pid pid, std::span<const Tid> tasks, std::uint64_t birth_ns);
  // Whether no sample has been taken yet.
  void set_before_samples(bool is_before) { is_before_samples_ = is_before; }
  // For a whole machine, where perftally must cost little for a long time.
  void poll_rarely() { min_period_ns_ = 50 * kNsPerMs; }

  void note_exit(const Record& record);
  // From then on, the pid is another program's.
  void end(Pid pid, std::uint64_t time_ns);
  // After lost records, any pid may be.
  void forget_all();

  std::uint64_t next_poll_ns() const { return next_poll_ns_; }
  // Looks at the maps that are due by that time, each after a call of `before_look`.
  void poll(std::uint64_t due_ns, const std::function<void(Pid)>& before_look);

 private:
  struct Watched {
    std::shared_ptr<JitMap> map;
    std::uint64_t since_ns = 0;
    std::uint64_t next_look_ns = 0;
    bool has_leader_exited = false;
  };

  void read_last_lines(JitMap& map);
  void schedule(Watched& watched, std::uint64_t now);

  MemoryBudgets& budgets_;
  const Messages& messages_;
  std::unordered_map<Pid, Watched> watched_;
  // The maps of the processes that ended last, as they left them.
  std::deque<FileStamp> ended_;
  bool is_before_samples_ = false;
  std::uint64_t min_period_ns_ = 10 * kNsPerMs;
  std::size_t maps_with_files_ = 0;
  std::uint64_t next_poll_ns_ = UINT64_MAX;
};

}  // namespace perftally
