#include "commands/check/live/thread_pairs.h"

#include <algorithm>

namespace perftally {
namespace {

std::pair<Pid, std::uint64_t> process_of(const Trail::Life& life) {
  return {life.thread.pid, life.thread.process_birth};
}

bool did_anything(const Trail::Life& life) {
  return life.exit_ns || std::any_of(life.cells.begin(), life.cells.end(),
                                     [](const Trail::Cell& cell) { return cell.samples > 0; });
}

}  // namespace

ThreadPairs::ThreadPairs(const Rows& rows, const Trail& trail) {
  for (std::size_t row = 0; row < rows.size(); ++row)
    by_tid_[rows.label(row).tid].rows.push_back(row);
  for (const auto& [serial, life] : trail.lives()) {
    if (did_anything(life) || by_tid_.contains(life.thread.tid))
      by_tid_[life.thread.tid].lives.push_back(&life);
    std::uint64_t& last_ns = last_exits_ns_[process_of(life)];
    last_ns = std::max(last_ns, life.exit_ns.value_or(UINT64_MAX));
  }
  for (auto& [tid, namesakes] : by_tid_)
    std::sort(namesakes.lives.begin(), namesakes.lives.end(),
              [](const Trail::Life* a, const Trail::Life* b) { return a->end < b->end; });
}

std::uint64_t ThreadPairs::end_of_process(const Trail::Life& life) const {
  return last_exits_ns_.at(process_of(life));
}

}  // namespace perftally
