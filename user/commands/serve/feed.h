// Reconciled intervals without end, from a session that is replaced when it can go no further.
#pragma once

#include <functional>
#include <memory>

#include "base/messages.h"
#include "commands/serve/cpu_coverage.h"
#include "events/plan.h"
#include "model/report.h"

namespace perftally {

// What a feed needs of a session that has started.
class Counters {
 public:
  virtual ~Counters() = default;
  virtual const RunInfo& info() const = 0;
  // It may be compared only with the one before it. The rows in `kept`, which is sorted, keep their
  // room even while they are idle.
  virtual Snapshot snapshot(std::span<const RowId> kept) = 0;
  virtual MapUse map_use() = 0;
  virtual CpuCoverage cpu_coverage() = 0;
};

using OpenCounters = std::function<std::unique_ptr<Counters>()>;

// See Ledger::limit_rows().
OpenCounters session_opener(Request request, std::size_t max_rows, Messages messages);

class Feed {
 public:
  // Opens its counters, or throws.
  explicit Feed(OpenCounters open);

  const RunInfo& info() const { return info_; }
  MapUse map_use() const { return counters_ ? counters_->map_use() : MapUse(); }
  CpuCoverage cpu_coverage() const { return counters_ ? counters_->cpu_coverage() : CpuCoverage(); }
  // How often it has opened its counters again. Each time, some counts were missed.
  std::uint64_t restarts() const { return restarts_; }

  // What happened since the last call. After one that throws, the next opens the counters again.
  // See Counters::snapshot() for `kept`.
  Report next(std::span<const RowId> kept);

 private:
  void reopen();

  OpenCounters open_;
  std::unique_ptr<Counters> counters_;
  RunInfo info_;
  Snapshot previous_;
  std::uint64_t restarts_ = 0;
};

}  // namespace perftally
