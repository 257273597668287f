#include "model/stat_account.h"

#include <utility>

#include "base/bytes.h"

namespace perftally {

void StatAccount::note(std::size_t column, const Thread& thread, const StatRecord& stat) {
  round_[{stat.cpu, thread.tid, stat.id}] = {column, thread, stat.reading};
}

void StatAccount::end_round() {
  for (const auto& [key, reading] : std::exchange(round_, {})) {
    const Tally& now = reading.tally;
    Tally& last = last_[key];
    // perf writes zeros for a counter that it could not read.
    if (now.count < last.count || now.enabled_ns < last.enabled_ns ||
        now.running_ns < last.running_ns) {
      ++falls_;
      continue;
    }
    const Tally gain = scaled_alone(now - std::exchange(last, now));
    read_columns_.insert(reading.column);
    if (reading.column >= totals_.size()) totals_.resize(reading.column + 1);
    if (!totals_[reading.column].can_add(gain)) throw Malformed("it takes a total beyond 64 bits");
    totals_[reading.column] += gain;
    if (!gain.empty()) ledger_.add_cell(reading.thread, std::get<Cpu>(key), reading.column, gain);
  }
}

}  // namespace perftally
