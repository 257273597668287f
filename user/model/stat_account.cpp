#include "model/stat_account.h"

#include <utility>

#include "base/bytes.h"

namespace perftally {

void StatAccount::consume(std::size_t column, const Thread& thread, const StatRecord& stat) {
  const Tally& now = stat.reading;
  Tally& last = last_[{stat.id, stat.cpu, thread.tid}];
  // perf writes zeros for a counter that it could not read.
  if (now.count < last.count || now.enabled_ns < last.enabled_ns ||
      now.running_ns < last.running_ns) {
    ++falls_;
    return;
  }
  const Tally gain = scaled_alone(now - std::exchange(last, now));

  if (column >= totals_.size()) totals_.resize(column + 1);
  if (!totals_[column].can_add(gain)) throw Malformed("its count takes a total beyond 64 bits");
  totals_[column] += gain;
  if (!gain.empty()) ledger_.add_cell(thread, stat.cpu, column, gain);
}

}  // namespace perftally
