#include "model/sample_account.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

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
      samples_(options.events),
      covered_(options.events) {}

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
  } else if (record.tid != Tid{0} || !options_.tid_zero_is_idle || idle_throttles_count_) {
    // An idle CPU has no ticks, so there a clock is throttled now and then at any rate.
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
  increments_[event] += {.count = period, .samples = 1};
  covered_[event] += period;
  ++samples_[event];
}

std::optional<SampleAccount::Gain> SampleAccount::advance(TrackedThread& owner,
                                                          const CounterValue& value,
                                                          std::uint64_t time_ns) {
  const auto source = sources_.find(value.id);
  if (source == sources_.end()) return std::nullopt;

  auto& all_series = options_.thread_counters ? owner.series : cpu_series_;
  const Series first{.time_ns = options_.thread_counters ? owner.birth_ns : 0};
  Series& series = all_series.try_emplace(value.id, first).first->second;
  if (value.count <= series.count) return std::nullopt;

  const Gain gain{source->second.event, value.count - series.count, series.time_ns < boundary_ns_};
  series = {value.count, time_ns};
  return gain;
}

std::vector<SampleAccount::Gain> SampleAccount::gains_of(TrackedThread& owner,
                                                         const SampleRecord& sample,
                                                         std::uint64_t time_ns) {
  const auto source = sources_.find(sample.id);
  const bool known = source != sources_.end();
  std::vector<Gain> gains;
  for (const CounterValue& value : sample.values)
    if (!known || source->second.samples_group || value.id == sample.id)
      if (const auto gain = advance(owner, value, time_ns)) gains.push_back(*gain);

  if (sample.values.empty() && known)
    gains.push_back({source->second.event, sample.period.value_or(source->second.period), false});
  else if (sample.values.empty())
    ++losses_.records;
  return gains;
}

void SampleAccount::consume_sample(const Record& record, const SampleRecord& sample) {
  TrackedThread& owner = owner_of(record, sample);
  const Thread thread = record.tid == Tid{0} ? idle_task(sample.cpu) : owner.thread;
  // A thread that is being reaped has no ids any more. Counts of unknown threads have no row.
  const bool unknown = raw(record.tid) < (options_.tid_zero_is_idle ? 0 : 1);
  const bool counts = !unknown && !options_.samples_only;

  std::fill(increments_.begin(), increments_.end(), Tally{});
  for (const Gain& gain : gains_of(owner, sample, record.time_ns)) {
    count(gain.event, counts && !gain.straddles ? gain.period : 0);
    if (counts && gain.straddles) straddlers_.push_back({thread, sample.cpu, gain});
  }
  if (!unknown || options_.samples_only) ledger_.add(thread, sample.cpu, increments_);
  weigh(!unknown || options_.samples_only ? &thread : nullptr, sample);
}

void SampleAccount::weigh(const Thread* thread, const SampleRecord& sample) {
  const auto found = sources_.find(sample.id);
  if (found == sources_.end() || found->second.weight_layout == PT_NO_WEIGHT) return;
  const Source& source = found->second;
  if (source.loads_only && pt_is_load(sample.data_source) == 0) return;

  Weights weights;
  weights.add(source.lacks_var3 ? pt_without_var3(sample.weight) : sample.weight,
              source.weight_layout);
  ledger_.add_total_weights(source.event, weights);
  if (thread != nullptr)
    ledger_.add_weights(*thread, sample.cpu, source.event,
                        MemoryLevel{pt_memory_level(sample.data_source)}, weights,
                        {.count = sample.period.value_or(source.period), .samples = 1});
}

void SampleAccount::end_interval(std::span<const Tally> totals, std::uint64_t time_ns) {
  for (const Straddler& late : std::exchange(straddlers_, {})) {
    const std::size_t event = late.gain.event;
    const std::uint64_t room = totals[event].count - std::min(totals[event].count, covered_[event]);
    std::fill(increments_.begin(), increments_.end(), Tally{});
    increments_[event].count = std::min(late.gain.period, room);
    covered_[event] += increments_[event].count;
    ledger_.add_late(late.thread, late.cpu, increments_);
  }
  for (std::size_t event = 0; event < totals.size(); ++event) covered_[event] = totals[event].count;
  boundary_ns_ = time_ns;
}

}  // namespace perftally
