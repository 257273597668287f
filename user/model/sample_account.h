// Turns perf records, in time order, into rows.
#pragma once

#include <unordered_map>
#include <vector>

#include "model/ledger.h"
#include "model/thread_table.h"

namespace perftally {

class SampleAccount {
 public:
  struct Options {
    std::size_t events = 0;
    // The counters belong to threads, so a value is that thread's own. Otherwise they belong to
    // CPUs, and a series is keyed by id alone.
    bool thread_counters = true;
    // The counts of the rows come from elsewhere; only add up samples.
    bool samples_only = false;
    // In a nested pid namespace, tid 0 also stands for every task outside it.
    bool tid_zero_is_idle = true;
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
  };

  void add_id(EventId id, const Source& source) { sources_[id] = source; }
  // For a run in which a clock that samples is also a counter.
  void count_idle_throttles() { idle_throttles_count_ = true; }
  void seed_thread(Pid pid, Tid tid, Comm comm) { threads_.seed(pid, tid, comm); }

  void consume(const Record& record);

  // Takes the running totals, which were read just before `time_ns`. Call it at the end, too.
  //
  // A difference that reaches back across the end of an interval holds counts which that interval
  // has called unattributed. It waits until here, and gets only what room the new interval has
  // left.
  void end_interval(std::span<const Tally> totals, std::uint64_t time_ns);

  std::uint64_t samples(std::size_t event) const { return samples_[event]; }
  const Losses& losses() const { return losses_; }

 private:
  // What one sample adds to one event.
  struct Gain {
    std::size_t event;
    std::uint64_t period;
    bool straddles;
  };
  struct Straddler {
    Thread thread;
    Cpu cpu;
    Gain gain;
  };

  void consume_sample(const Record& record, const SampleRecord& sample);
  void weigh(const Thread* thread, const SampleRecord& sample);
  TrackedThread& owner_of(const Record& record, const SampleRecord& sample);
  std::vector<Gain> gains_of(TrackedThread& owner, const SampleRecord& sample,
                             std::uint64_t time_ns);
  std::optional<Gain> advance(TrackedThread& owner, const CounterValue& value,
                              std::uint64_t time_ns);
  void count(std::size_t event, std::uint64_t period);

  Options options_;
  Ledger& ledger_;
  ThreadTable threads_;
  std::unordered_map<EventId, Source> sources_;
  std::unordered_map<EventId, Series> cpu_series_;
  std::uint64_t boundary_ns_ = 0;
  std::vector<Tally> increments_;
  std::vector<std::uint64_t> samples_;
  // For each event: what earlier intervals have covered, and what rows have gained since.
  std::vector<std::uint64_t> covered_;
  std::vector<Straddler> straddlers_;
  bool idle_throttles_count_ = false;
  Losses losses_;
};

}  // namespace perftally
