// Turns perf records, in time order, into rows.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/hash_index.h"
#include "model/ledger.h"
#include "model/records/thread_table.h"

namespace perftally {

class SampleAccount {
 public:
  struct Options {
    // The counters belong to threads, so a value is that thread's own. Otherwise they belong to
    // CPUs, and a series is keyed by id alone.
    bool thread_counters = true;
    // The counts of the rows come from elsewhere; only add up samples.
    bool samples_only = false;
    // In a nested pid namespace, tid 0 also stands for every task outside it.
    bool tid_zero_is_idle = true;
    // No counter gives the totals, so the rows hold all that the samples do: those with tid -1
    // share a row, and a memory level gets a sample's gain and not its period.
    bool is_file = false;
    // See ThreadTable::Rules.
    bool in_time_order = true;
    bool exec_keeps_row = true;
    // A thread may have samples however long after its exit.
    bool keeps_exited = false;
  };

  SampleAccount(const Options& options, Ledger& ledger);

  // What an id stands for.
  struct Source {
    std::size_t event = 0;
    // The event's fixed period, or 0 in frequency mode.
    std::uint64_t period = 0;
    // Its samples count for every value that they carry, and not just for its own.
    bool samples_group = true;
    pt_weight_layout weight_layout = PT_NO_WEIGHT;
    // The event samples every kind of instruction, and only its loads are weighed.
    bool loads_only = false;
    // Its driver leaves that field unset.
    bool lacks_var3 = false;
    // Its samples have a memory level, even if they have no weight.
    bool has_level = false;
    // Its values are one series, whatever `thread_counters` says.
    bool by_id_alone = false;
    // The stack of its own sample gets the period, and not the gain.
    bool stacks_take_period = false;
  };

  // What one sample adds to one event.
  struct Gain {
    std::size_t event;
    std::uint64_t period;
    bool straddles;
  };

  // What a record did. It holds until the next one.
  struct Outcome {
    const SampleAccount& account;
    // Whom it was about, if that is known.
    const Thread* thread = nullptr;
    std::span<const Gain> gains;
    // For a sample: whether it went to a row, and its weights if it was weighed.
    bool has_row = false;
    const Weights* weights = nullptr;
  };

  void add_id(EventId id, const Source& source);
  // Null for an id that was not added. It holds until the next is.
  const Source* source_of(EventId id) const;
  // For a run in which a clock that samples is also a counter.
  void count_idle_throttles() { idle_throttles_count_ = true; }
  void seed_thread(Pid pid, Tid tid, Comm comm) { threads_.seed(pid, tid, comm); }
  bool is_thread_of(Pid pid, Tid tid) const;

  // Throws Malformed if a sum would not fit.
  Outcome consume(const Record& record);

  // Takes the running totals, which were read just before `time_ns`. Call it at the end, too.
  //
  // A difference that reaches back across the end of an interval holds counts which that interval
  // has called unattributed. It waits until here, and gets only what room the new interval has
  // left.
  void end_interval(std::span<const Tally> totals, std::uint64_t time_ns);

  // The event's samples and the sum of their periods, kept apart from the rows.
  Tally sampled(std::size_t event) const {
    return event < sampled_.size() ? sampled_[event] : Tally{};
  }
  Losses losses() const;
  // Values that were below the one before in a series that no thread owns. They add nothing.
  std::uint64_t falls() const { return falls_; }

 private:
  struct Straddler {
    Thread thread;
    Cpu cpu;
    Gain gain;
  };

  std::optional<std::uint32_t> place_of(EventId id) const {
    return source_index_.find(raw(id), [&](std::uint32_t at) { return sources_[at].first == id; });
  }
  Outcome consume_sample(const Record& record, const SampleRecord& sample);
  // Null if the sample is not one to weigh.
  const Weights* weigh(const Thread* thread, const SampleRecord& sample, const Source& source);
  TrackedThread& owner_of(const Record& record, const SampleRecord& sample);
  const Thread& idle_task(Cpu cpu);
  void find_gains(TrackedThread& owner, const SampleRecord& sample, const Source* source,
                  std::uint64_t time_ns);
  void advance(TrackedThread& owner, const CounterValue& value, std::uint64_t time_ns);

  Options options_;
  Ledger& ledger_;
  ThreadTable threads_;
  std::vector<std::pair<EventId, Source>> sources_;
  HashIndex source_index_;
  std::unordered_map<EventId, Series> cpu_series_;
  std::uint64_t boundary_ns_ = 0;
  std::unordered_map<Cpu, Thread> idle_tasks_;
  // Of the last record.
  std::vector<Gain> gains_;
  Weights weights_;
  std::vector<Tally> sampled_;
  // For each event: what earlier intervals have covered, and what rows have gained since.
  std::vector<std::uint64_t> covered_;
  std::vector<Straddler> straddlers_;
  bool idle_throttles_count_ = false;
  Losses losses_;
  std::uint64_t lost_in_summary_ = 0;
  std::uint64_t falls_ = 0;
};

}  // namespace perftally
