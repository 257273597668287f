#include "commands/check/file/misreadings.h"

#include <numeric>
#include <utility>

namespace perftally {

std::string_view describe(Misreading misreading) {
  constexpr auto kTexts = std::to_array<std::string_view>({
      "keys deltas by (id, tid) but keeps the previous value when a tid is reused, or when the "
      "counter covers a whole CPU",
      "keeps the previous value when a tid is reused, and drops the negative deltas",
      "keys deltas by id alone, though each thread has its own running total: key them by (id, "
      "tid)",
      "keys deltas by id alone, and drops those that are negative: key them by (id, tid)",
      "keys deltas by tid alone, though a thread has an id for each CPU",
      "adds up the running totals, and not their deltas",
      "adds up the samples' period field, and not the deltas of their values",
      "takes each counter's first value as a baseline, though a counter starts at 0",
      "counts samples, and not their periods",
  });
  static_assert(kTexts.size() == static_cast<std::size_t>(Misreading::kCount));
  return kTexts[static_cast<std::size_t>(misreading)];
}

std::uint64_t Misreadings::Cell::period() const {
  return std::accumulate(lives.begin(), lives.end(), std::uint64_t{0},
                         [](std::uint64_t sum, const Life& life) { return sum + life.period; });
}

void Misreadings::observe_value(const Record& record, const SampleRecord& sample,
                                const CounterValue& value, const SampleAccount& account) {
  const SampleAccount::Source* source = account.source_of(value.id);
  if (source == nullptr) return;
  const SampleAccount::Source* sampler = account.source_of(sample.id);
  const std::uint64_t changes = changes_[record.tid];
  const std::uint64_t count = value.count;
  const std::uint64_t of_id = std::exchange(by_id_[value.id], count);
  const auto [series, is_first] = by_id_and_tid_.try_emplace({value.id, record.tid});
  const Last of_both = std::exchange(series->second, {count, changes});

  Cell& cell = cells_[{source->event, record.tid}];
  cell.as(Misreading::kByIdAlone) += count - of_id;
  cell.as(Misreading::kByIdAloneWithoutFalls) += count - std::min(count, of_id);
  cell.as(Misreading::kAcrossReuse) += count - of_both.count;
  cell.as(Misreading::kAcrossReuseWithoutFalls) += count - std::min(count, of_both.count);
  cell.as(Misreading::kByTidAlone) +=
      count - std::exchange(by_tid_[{source->event, record.tid}], count);
  cell.as(Misreading::kRunningTotals) += count;
  cell.as(Misreading::kPeriodField) +=
      sample.period.value_or(sampler != nullptr ? sampler->period : 0);
  cell.as(Misreading::kWithoutFirstValue) += is_first ? 0 : count - of_both.count;
  if (count < of_both.count) ++cell.wraps;

  const std::uint64_t before = source->by_id_alone ? of_id : of_both.count;
  if (count >= before || (!source->by_id_alone && of_both.changes != changes)) return;
  ++cell.falls;
  cell.fallen += before - count;
}

void Misreadings::observe(const Record& record, const SampleAccount::Outcome& outcome) {
  if (std::holds_alternative<ForkRecord>(record.body) ||
      std::holds_alternative<ExitRecord>(record.body))
    ++changes_[record.tid];
  const auto* sample = std::get_if<SampleRecord>(&record.body);
  if (sample == nullptr) return;

  for (const CounterValue& value : sample->values)
    observe_value(record, *sample, value, outcome.account);
  // Each CPU has its own idle task with tid 0, which does not count as a reused tid.
  const ThreadSerial serial = raw(record.tid) > 0 ? outcome.thread->serial : ThreadSerial{};
  for (const SampleAccount::Gain& gain : outcome.gains) {
    Cell& cell = cells_[{gain.event, record.tid}];
    if (cell.lives.empty() || cell.lives.back().serial != serial) cell.lives.push_back({serial});
    cell.pid = record.pid;
    cell.lives.back().comm = outcome.thread->comm;
    cell.lives.back().period += gain.period;
    ++cell.as(Misreading::kSampleCount);
  }
}

}  // namespace perftally
