// A run over a recording: the `user` engine's accounting, fed from a perf.data file.
#pragma once

#include "engine/stack_account.h"
#include "events/plan.h"
#include "model/records/sample_times.h"
#include "model/records/stat_account.h"
#include "perfdata/recording.h"
#include "session/replay/counter_owners.h"
#include "session/replay/event_columns.h"

namespace perftally {

struct ReplayRequest {
  // Empty for threads, or for what `perf stat record` showed.
  std::optional<Keys> keys;
  std::optional<std::uint64_t> interval_ns;
  // Of any kind, they have the callers that the file has.
  StackPlan stacks;
  // Add up the core types of a hybrid CPU, and the boxes that share a name.
  bool merge = true;
  // The event that the user chose. If it is that of one core type, it stays apart.
  std::optional<std::string> event_name;
  bool explains_losses = true;
  // As in a live run. Otherwise a sample stays under the tid that it carries.
  bool exec_keeps_row = false;
  std::size_t most_cells = kMostCells;

  // Gets the running totals at the end of each interval but the last.
  std::function<void(Snapshot)> on_interval;
  // Gets each record just after the accounting, with its bytes if it is the kernel's.
  std::function<void(const Record&, const SampleAccount::Outcome&, Bytes)> on_record;
  // May change how the samples of an event, by its column, are taken.
  std::function<void(SampleAccount::Source&)> adjust;
};

class Replay {
 public:
  // `recording` must outlive this.
  Replay(Recording& recording, ReplayRequest request, Messages messages);

  // Returns the last snapshot. Columns are the file's events, in its order. Those that are merged
  // into an earlier one stay empty.
  Snapshot run();
  // As far as the reading has got.
  RunInfo info() const;

 private:
  void begin();
  void begin_stacks();
  void learn_events();
  std::optional<Record> with_ids_in_order(const Record& record) const;
  void consume(const Record& written, Bytes bytes);
  void consume_sample(const Record& record, const SampleRecord& sample);
  void add_times(const Record& record, const SampleAccount::Outcome& outcome);
  void consume_stat(const Record& record, const StatRecord& stat);
  void end_stat_round(std::uint64_t time_ns);
  void end_interval(std::uint64_t elapsed_ns);
  Snapshot totals(std::uint64_t elapsed_ns);
  EventInfo describe(std::size_t index) const;
  void explain_losses() const;
  void explain() const;

  Recording& recording_;
  const FileFacts& facts_;
  ReplayRequest request_;
  Messages messages_;
  Keys keys_;
  // perf writes most samples of --off-cpu as it ends, when their threads may be long gone.
  bool has_off_cpu_ = false;
  std::optional<Ledger> ledger_;
  std::optional<SampleAccount> samples_;
  std::optional<SampleTimes> times_;
  std::optional<StatAccount> stats_;
  std::optional<Symbolizer> symbolizer_;
  std::optional<StackAccount> stacks_;
  EventColumns columns_;
  CounterOwners owners_;
  bool may_multiplex_ = false;
  std::unordered_map<Tid, Comm> stat_threads_;

  bool has_samples_ = false;
  std::optional<std::uint64_t> start_ns_;
  std::uint64_t elapsed_ns_ = 0;
  std::uint64_t interval_end_ns_ = 0;
  bool round_is_due_ = false;
  std::uint64_t rounds_ = 0;
};

}  // namespace perftally
