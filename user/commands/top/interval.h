// One interval of `top`, which is counted by thread and folded into the rows of whichever view.
#pragma once

#include <map>

#include "metrics/sheet.h"

namespace perftally {

struct TopInterval {
  // By thread and name, and perhaps by cgroup and place. A row of uncore events has kAnyTask.
  Report report;
  // The rows come from samples.
  bool sampled = false;
  // Of the processes whose leader has no row.
  std::map<Pid, Comm> process_names;
  // A thread that finds no room is a loss once, and unattributed for the rest of its life.
  Losses losses_so_far;

  bool can_show(const Keys& view) const;
};

// Rows by task cannot hold uncore counts, so those come from a run of their own, by place. These
// put its events after the others.
RunInfo join_runs(RunInfo tasks, const RunInfo& uncore);
Snapshot join_snapshots(Snapshot tasks, const Snapshot& uncore);

// The processes that have rows, but none of their leader.
std::vector<Pid> leaderless_processes(const Rows& rows);

// For each event, rows + unattributed = total, and total + idle = what the kernel counted.
struct FoldedView {
  Sheet sheet;
  // What the idle tasks counted, by column.
  std::vector<Tally> idle;
};

FoldedView fold(const TopInterval& interval, const Keys& view);

}  // namespace perftally
