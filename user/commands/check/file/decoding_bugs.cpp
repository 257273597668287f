#include "commands/check/file/decoding_bugs.h"

#include <utility>

#include "base/wide.h"

namespace perftally {

std::string_view describe(DecodingBug bug) {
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
  static_assert(kTexts.size() == static_cast<std::size_t>(DecodingBug::kCount));
  return kTexts[static_cast<std::size_t>(bug)];
}

std::uint64_t DecodingBugSums::Cell::period() const {
  std::uint64_t sum = 0;
  for (const ThreadInstance& instance : instances) sum += instance.period;
  return sum;
}

void DecodingBugSums::observe_value(const Record& record, const SampleRecord& sample,
                                    const CounterValue& value, const SampleAggregator& aggregator) {
  const SampleAggregator::Source* source = aggregator.source_of(value.id);
  if (source == nullptr) return;
  const SampleAggregator::Source* sampler = aggregator.source_of(sample.id);
  const std::uint64_t tid_generation = tid_generations_[record.tid];
  const std::uint64_t count = value.count;
  const std::uint64_t of_id = std::exchange(by_id_[value.id], count);
  const auto [last, is_first] = by_id_and_tid_.try_emplace({value.id, record.tid});
  const LastReading of_both = std::exchange(last->second, {count, tid_generation});

  Cell& cell = cells_[{source->event, record.tid}];
  cell.as(DecodingBug::kByIdAlone) += count - of_id;
  cell.as(DecodingBug::kByIdAloneNoNegatives) += saturating_sub(count, of_id);
  cell.as(DecodingBug::kAcrossReuse) += count - of_both.count;
  cell.as(DecodingBug::kAcrossReuseNoNegatives) += saturating_sub(count, of_both.count);
  cell.as(DecodingBug::kByTidAlone) += count - std::exchange(cell.last_count, count);
  cell.as(DecodingBug::kRunningTotals) += count;
  cell.as(DecodingBug::kPeriodField) +=
      sample.period.value_or(sampler != nullptr ? sampler->period : 0);
  cell.as(DecodingBug::kWithoutFirstValue) += is_first ? 0 : count - of_both.count;
  if (count < of_both.count) ++cell.wraps;

  const std::uint64_t before = source->by_id_alone ? of_id : of_both.count;
  if (count >= before || (!source->by_id_alone && of_both.tid_generation != tid_generation)) return;
  ++cell.decreases;
  cell.decreased_by += before - count;
}

void DecodingBugSums::observe(const Record& record, const SampleAggregator::Outcome& outcome) {
  if (std::holds_alternative<ForkRecord>(record.body) ||
      std::holds_alternative<ExitRecord>(record.body))
    ++tid_generations_[record.tid];
  const auto* sample = std::get_if<SampleRecord>(&record.body);
  if (sample == nullptr) return;

  for (const CounterValue& value : sample->values)
    observe_value(record, *sample, value, outcome.aggregator);
  // Each CPU has its own idle task with tid 0, which does not count as a reused tid.
  const ThreadSerial serial = raw(record.tid) > 0 ? outcome.thread->serial : ThreadSerial{};
  for (const SampleAggregator::Delta& delta : outcome.deltas) {
    Cell& cell = cells_[{delta.event, record.tid}];
    if (cell.instances.empty() || cell.instances.back().serial != serial)
      cell.instances.push_back({serial});
    cell.pid = record.pid;
    cell.instances.back().comm = outcome.thread->comm;
    cell.instances.back().period += delta.period;
    ++cell.as(DecodingBug::kSampleCount);
  }
}

}  // namespace perftally
