#include "commands/check/live/thread_history.h"

namespace perftally {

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

}  // namespace perftally
