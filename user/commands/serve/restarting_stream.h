// An endless stream of reconciled intervals for the Exporter. It replaces its session after a
// failure, and before the session's 64-bit totals overflow.
#pragma once

#include <functional>
#include <memory>

#include "base/messages.h"
#include "commands/serve/cpu_coverage.h"
#include "events/plan.h"
#include "model/report.h"
#include "session/interval_stream.h"

namespace perftally {

// What the stream needs of a started session. Tests substitute scripted counters.
class Counters : public SnapshotSource {
 public:
  virtual const RunInfo& info() const = 0;
  virtual MapUsage map_use() = 0;
  virtual CpuCoverage cpu_coverage() = 0;
};

using OpenCounters = std::function<std::unique_ptr<Counters>()>;

// Returns a function that opens and starts a session. See Ledger::limit_rows() for `max_rows`.
OpenCounters session_opener(Request request, std::size_t max_rows, Messages messages);

class RestartingStream {
 public:
  // Opens its counters, or throws.
  explicit RestartingStream(OpenCounters open);

  const RunInfo& info() const { return info_; }
  MapUsage map_use() const { return counters_ ? counters_->map_use() : MapUsage(); }
  CpuCoverage cpu_coverage() const { return counters_ ? counters_->cpu_coverage() : CpuCoverage(); }
  // How often the counters were reopened. Each time, some counts were missed.
  std::uint64_t restarts() const { return restarts_; }

  // Returns the interval since the last call. After a call that throws, the next one reopens the
  // counters. See IntervalStream::next() for `kept`.
  Report next(std::span<const RowId> kept);

 private:
  void reopen();

  OpenCounters open_;
  std::unique_ptr<Counters> counters_;
  RunInfo info_;
  // Reads `counters_`, while that is set.
  IntervalStream intervals_;
  std::uint64_t restarts_ = 0;
};

}  // namespace perftally
