#include "commands/check/live/thread_pairs.h"

#include <algorithm>

namespace perftally {
namespace {

std::pair<Pid, std::uint64_t> process_of(const ThreadHistory::ThreadInstance& instance) {
  return {instance.thread.pid, instance.thread.process_instance};
}

bool has_exit_or_sample(const ThreadHistory::ThreadInstance& instance) {
  return instance.exit_ns || std::ranges::any_of(instance.cells, &ThreadHistory::Cell::samples);
}

}  // namespace

ThreadPairs::ThreadPairs(const Rows& rows, const ThreadHistory& history) {
  for (std::size_t row = 0; row < rows.size(); ++row)
    by_tid_[rows.label(row).tid].rows.push_back(row);
  for (const auto& [serial, instance] : history.instances()) {
    if (has_exit_or_sample(instance) || by_tid_.contains(instance.thread.tid))
      by_tid_[instance.thread.tid].instances.push_back(&instance);
    std::uint64_t& last_ns = last_exits_ns_[process_of(instance)];
    last_ns = std::max(last_ns, instance.exit_ns.value_or(UINT64_MAX));
  }
  for (auto& [tid, threads] : by_tid_)
    std::ranges::sort(threads.instances, {}, &ThreadHistory::ThreadInstance::end);
}

std::uint64_t ThreadPairs::end_of_process(const ThreadHistory::ThreadInstance& instance) const {
  return last_exits_ns_.at(process_of(instance));
}

}  // namespace perftally
