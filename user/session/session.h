// One measurement, from a request to its last snapshot. Several can live in a process.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/engine.h"
#include "model/report.h"
#include "session/collector.h"
#include "session/hotplug.h"
#include "symbols/symbolizer.h"

namespace perftally {

class Session {
 public:
  // Opens all that the request needs, or throws. Counts nothing yet. With a witness, the run is one
  // for `check`: it samples, has rows by thread, and takes no snapshot before finish().
  Session(const Request& request, const Messages& messages, Witness* witness = nullptr);

  const RunInfo& info() const { return info_; }
  // For the engine that info() names: see ChosenEngine.
  const std::vector<std::string>& engine_reasons() const { return engine_reasons_; }

  // A launched command must exec after this.
  void start();
  std::uint64_t start_ns() const { return start_ns_; }

  // Running totals since the start. Weights, stacks and the levels of .snapshot events, go with the
  // time since the previous snapshot.
  Snapshot snapshot();

  // Frees the rows that gained nothing since the last call. After it, a snapshot may be compared
  // only with the one just before the call, or a later one.
  void forget_idle_rows(std::span<const RowId> kept = {});
  // See Ledger::limit_rows(). Call it before start().
  void limit_rows(std::size_t max_rows) { ledger_->limit_rows(max_rows); }
  // See Hotplug::missing_cpus().
  CpuList missing_cpus();

  MapUse map_use();

  // For a progress line. It takes no snapshot, and may lag.
  std::uint64_t samples_so_far();

  // Turns readable when the session's thread has failed. snapshot() and finish() then throw that
  // failure. -1 if there is no such thread.
  int failure_fd() const { return collector_ ? collector_->failure_fd() : -1; }
  // Whether that thread, or a snapshot, has failed.
  bool has_failed();

  // Stops counting, and returns the last snapshot.
  Snapshot finish();
  // After snapshot() or finish() has thrown: stops counting, and returns what can still be read,
  // with each total marked as incomplete. Throws if nothing can.
  Snapshot salvage();

 private:
  void open_engines(const Request& request, const Plan& plan, Witness* witness);
  std::vector<int> wake_fds() const;
  std::vector<int> collect();
  void follow_cpus();
  Snapshot read_totals();
  std::shared_ptr<Profile> take_profile();
  void stop_collector();
  Snapshot read_last();
  Snapshot read_without_new_rows();
  Snapshot read_what_is_left();

  Messages messages_;
  RunInfo info_;
  std::vector<std::string> engine_reasons_;
  std::uint64_t start_ns_ = 0;
  // Guards the members below against the collector.
  std::mutex mutex_;
  std::optional<Ledger> ledger_;
  std::optional<Symbolizer> symbolizer_;
  bool has_callers_ = false;
  bool profiles_command_ = false;
  // After a failure, the ledger's stacks may not match the symbolizer's locations.
  bool stacks_unusable_ = false;
  std::optional<Hotplug> hotplug_;
  // In the order of their columns: those of the tasks' events, of uncore events, and of tools.
  std::vector<std::unique_ptr<Engine>> engines_;
  std::exception_ptr failure_;
  std::optional<Collector> collector_;
};

}  // namespace perftally
