#include "model/sample_account.h"

#include <fmt/core.h>

#include <algorithm>

namespace perftally {
namespace {

// Every CPU has an idle task with tid 0. Their serials lie above those that the table gives out.
Thread idle_task(Cpu cpu) {
  const std::uint64_t serial = ~std::uint64_t{0} - static_cast<std::uint32_t>(raw(cpu));
  const Comm comm(fmt::format("swapper/{}", raw(cpu)));
  return {
      .serial = ThreadSerial{serial}, .process_birth = serial, .comm = comm, .process_comm = comm};
}

}  // namespace

SampleAccount::SampleAccount(const Options& options, Ledger& ledger)
    : options_(options),
      ledger_(ledger),
      threads_(!options.thread_counters),
      increments_(options.events),
      samples_(options.events) {}

void SampleAccount::consume(const Record& record) {
  if (const auto* sample = std::get_if<SampleRecord>(&record.body)) {
    consume_sample(record, *sample);
  } else if (const auto* fork = std::get_if<ForkRecord>(&record.body)) {
    threads_.fork(record.pid, record.tid, fork->parent, record.time_ns);
  } else if (const auto* name = std::get_if<CommRecord>(&record.body)) {
    ledger_.add(threads_.rename(record.pid, record.tid, name->comm).thread, kAnyCpu, {});
  } else if (std::holds_alternative<ExitRecord>(record.body)) {
    threads_.exit(record.tid, record.time_ns);
  } else if (const auto* lost = std::get_if<LostRecord>(&record.body)) {
    losses_.records += lost->count;
  } else {
    ++losses_.throttles;
  }
}

TrackedThread& SampleAccount::owner_of(const Record& record, const SampleRecord& sample) {
  TrackedThread& owner = threads_.find(record.pid, record.tid);
  const bool backwards =
      std::any_of(sample.values.begin(), sample.values.end(), [&](const CounterValue& value) {
        const auto series = owner.series.find(value.id);
        return series != owner.series.end() && value.count < series->second.count;
      });
  // The tid was reused, and the records that said so were lost.
  return backwards ? threads_.fork(record.pid, record.tid, record.tid, 0) : owner;
}

void SampleAccount::count(std::size_t event, std::uint64_t period) {
  increments_[event] += {.count = options_.samples_only ? 0 : period, .samples = 1};
  ++samples_[event];
}

void SampleAccount::add_value(TrackedThread& owner, const CounterValue& value,
                              std::uint64_t time_ns) {
  const auto source = sources_.find(value.id);
  if (source == sources_.end()) return;

  auto& all_series = options_.thread_counters ? owner.series : cpu_series_;
  const Series first{.time_ns = options_.thread_counters ? owner.birth_ns : 0};
  Series& series = all_series.try_emplace(value.id, first).first->second;
  if (value.count <= series.count) return;

  // At a period of 1, a difference of 1 happened at the time of its sample.
  const std::uint64_t period = value.count - series.count;
  const bool instant = period == 1 && source->second.period == 1;
  count(source->second.event, (instant ? time_ns : series.time_ns) >= boundary_ns_ ? period : 0);
  series = {value.count, time_ns};
}

void SampleAccount::consume_sample(const Record& record, const SampleRecord& sample) {
  TrackedThread& owner = owner_of(record, sample);
  std::fill(increments_.begin(), increments_.end(), Tally{});

  const auto source = sources_.find(sample.id);
  const bool known = source != sources_.end();
  for (const CounterValue& value : sample.values)
    if (!known || source->second.samples_group || value.id == sample.id)
      add_value(owner, value, record.time_ns);

  if (sample.values.empty() && known)
    count(source->second.event, sample.period.value_or(source->second.period));
  else if (sample.values.empty())
    ++losses_.records;

  // A thread that is being reaped has no ids any more. Counts of unknown threads have no row.
  const bool unknown = raw(record.tid) < (options_.tid_zero_is_idle ? 0 : 1);
  if (unknown && !options_.samples_only) return;
  ledger_.add(record.tid == Tid{0} ? idle_task(sample.cpu) : owner.thread, sample.cpu, increments_);
}

}  // namespace perftally
