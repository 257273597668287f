#include "commands/check/live/trail.h"

namespace perftally {

std::uint64_t sum_of(const std::map<EventId, std::uint64_t>& values) {
  std::uint64_t sum = 0;
  for (const auto& [id, value] : values) sum += value;
  return sum;
}

void Trail::observe(const Record& record, const SampleAccount::Outcome& outcome) {
  if (std::holds_alternative<OtherRecord>(record.body)) in_exec_.erase(record.tid);
  if (outcome.thread == nullptr) return;
  const auto [found, is_new] = lives_.try_emplace(outcome.thread->serial);
  Life& life = found->second;
  if (is_new) life = {.first_tid = record.tid, .cells = std::vector<Cell>(events_)};
  life.thread = *outcome.thread;
  life.end = ++records_;

  const auto event_of = [&](EventId id) -> std::optional<std::size_t> {
    const SampleAccount::Source* source = outcome.account.source_of(id);
    if (source == nullptr || source->event >= events_) return std::nullopt;
    return source->event;
  };
  if (std::holds_alternative<ForkRecord>(record.body)) life.birth_ns = record.time_ns;
  if (const auto* name = std::get_if<CommRecord>(&record.body); name != nullptr && name->is_exec)
    in_exec_.insert(record.tid);
  if (std::holds_alternative<ExitRecord>(record.body)) {
    life.exit_ns = record.time_ns;
    life.outlived_events = in_exec_.erase(record.tid) > 0;
  }
  if (const auto* read = std::get_if<ReadRecord>(&record.body))
    for (const CounterValue& value : read->values)
      if (const auto event = event_of(value.id)) life.cells[*event].final[value.id] = value.count;

  const auto* sample = std::get_if<SampleRecord>(&record.body);
  if (sample == nullptr) return;
  if (const auto event = event_of(sample->id)) ++life.cells[*event].samples;
  for (const CounterValue& value : sample->values)
    if (const auto event = event_of(value.id))
      by_id_[*event][value.id] = life.cells[*event].last[value.id] = value.count;
  for (const SampleAccount::Gain& gain : outcome.gains)
    if (gain.event < events_) life.cells[gain.event].decoded += gain.period;
}

}  // namespace perftally
