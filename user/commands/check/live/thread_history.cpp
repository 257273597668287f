#include "commands/check/live/thread_history.h"

#include <algorithm>

namespace perftally {
namespace {

std::pair<Pid, std::uint64_t> process_of(const ThreadHistory::ThreadInstance& instance) {
  return {instance.thread.pid, instance.thread.process_instance};
}

}  // namespace

std::uint64_t sum_of(const std::map<EventId, std::uint64_t>& values) {
  std::uint64_t sum = 0;
  for (const auto& [id, value] : values) sum += value;
  return sum;
}

void ThreadHistory::observe(const Record& record, const SampleAggregator::Outcome& outcome) {
  if (std::holds_alternative<OtherRecord>(record.body)) in_exec_.erase(record.tid);
  if (outcome.thread == nullptr) return;
  const auto [found, is_new] = instances_.try_emplace(outcome.thread->serial);
  ThreadInstance& instance = found->second;
  if (is_new) instance = {.first_tid = record.tid, .cells = std::vector<Cell>(by_id_.size())};
  instance.thread = *outcome.thread;
  instance.end = ++records_;

  const auto event_of = [&](EventId id) -> std::optional<std::size_t> {
    const SampleAggregator::Source* source = outcome.aggregator.source_of(id);
    if (source == nullptr || source->event >= by_id_.size()) return std::nullopt;
    return source->event;
  };
  if (std::holds_alternative<ForkRecord>(record.body)) instance.fork_ns = record.time_ns;
  if (const auto* name = std::get_if<CommRecord>(&record.body); name != nullptr && name->is_exec)
    in_exec_.insert(record.tid);
  if (std::holds_alternative<ExitRecord>(record.body)) {
    instance.exit_ns = record.time_ns;
    instance.outlived_events = in_exec_.erase(record.tid) > 0;
  }
  if (const auto* read = std::get_if<ReadRecord>(&record.body))
    for (const CounterValue& value : read->values)
      if (const auto event = event_of(value.id))
        instance.cells[*event].final[value.id] = value.count;

  const auto* sample = std::get_if<SampleRecord>(&record.body);
  if (sample == nullptr) return;
  if (const auto event = event_of(sample->id)) ++instance.cells[*event].samples;
  for (const CounterValue& value : sample->values)
    if (const auto event = event_of(value.id))
      by_id_[*event][value.id] = instance.cells[*event].last[value.id] = value.count;
  for (const SampleAggregator::Delta& delta : outcome.deltas)
    if (delta.event < by_id_.size()) instance.cells[delta.event].decoded += delta.period;
}

ThreadPairs::ThreadPairs(const Rows& rows, const ThreadHistory& history) {
  for (std::size_t row = 0; row < rows.size(); ++row)
    by_tid_[rows.label(row).tid].rows.push_back(row);
  for (const auto& [serial, instance] : history.instances()) {
    if (instance.exit_ns || std::ranges::any_of(instance.cells, &ThreadHistory::Cell::samples) ||
        by_tid_.contains(instance.thread.tid))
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
