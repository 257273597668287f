#include "model/records/stat_aggregator.h"

#include <utility>

#include "base/bytes.h"
#include "base/wide.h"

namespace perftally {

void StatAggregator::add_reading(const Counter& counter, const Thread& thread,
                                 const StatRecord& stat) {
  round_[{stat.cpu, thread.tid, stat.id}] = {counter, thread, stat.cpu, stat.reading};
}

std::vector<StatAggregator::Reading> StatAggregator::take_deltas() {
  std::vector<Reading> deltas;
  for (const auto& [key, reading] : std::exchange(round_, {})) {
    const Tally& now = reading.tally;
    Tally& last = last_[key];
    // perf writes zeros for a counter that it could not read.
    if (now.count < last.count || now.enabled_ns < last.enabled_ns ||
        now.running_ns < last.running_ns) {
      ++decreases_;
      continue;
    }
    deltas.emplace_back(reading).tally = now - std::exchange(last, now);
  }
  return deltas;
}

// Several CPUs may read one uncore counter. As in a live run, only the first on which it ran
// counts.
void StatAggregator::keep_one_per_counter(std::vector<Reading>& deltas) {
  std::map<std::tuple<std::size_t, Cpu, Tid>, Reading*> kept;
  for (Reading& delta : deltas) {
    const auto [first, is_new] =
        kept.try_emplace({delta.counter.event, delta.counter.owner, delta.thread.tid}, &delta);
    if (is_new || first->second->cpu == delta.cpu) continue;
    Reading* repeated = &delta;
    if (!first->second->tally.ran() && delta.tally.ran()) std::swap(repeated, first->second);
    repeated->tally = {};
  }
}

// The kernel reports a thread's event of one core type as enabled while the thread runs on another
// type. That is not multiplexing, so the enabled time is split in proportion to the running times.
void StatAggregator::split_enabled_time(std::vector<Reading>& deltas) {
  std::map<std::pair<std::size_t, Tid>, Wide> running_ns;
  for (const Reading& delta : deltas)
    if (delta.cpu == kAnyCpu)
      running_ns[{delta.counter.first_equivalent, delta.thread.tid}] += delta.tally.running_ns;
  for (Reading& delta : deltas) {
    if (delta.cpu != kAnyCpu) continue;
    Tally& tally = delta.tally;
    const Wide all_ns = running_ns[{delta.counter.first_equivalent, delta.thread.tid}];
    if (all_ns > tally.running_ns)
      tally.enabled_ns =
          std::max(tally.running_ns, mul_div(tally.enabled_ns, tally.running_ns, all_ns));
  }
}

void StatAggregator::end_round() {
  std::vector<Reading> deltas = take_deltas();
  keep_one_per_counter(deltas);
  split_enabled_time(deltas);
  for (const Reading& delta : deltas) {
    const std::size_t column = delta.counter.column;
    const Tally scaled = with_own_scaling(delta.tally);
    read_columns_.insert(column);
    if (column >= totals_.size()) totals_.resize(column + 1);
    if (!totals_[column].can_add(scaled)) throw Malformed("it takes a total beyond 64 bits");
    totals_[column] += scaled;
    if (!scaled.empty()) ledger_.add_cell(delta.thread, delta.cpu, column, scaled);
  }
}

}  // namespace perftally
