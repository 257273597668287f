// Compares BPF's count of each thread with the kernel's. The kernel reports a thread's count in
// PERF_RECORD_READ when the thread exits. There is no such record for a thread that outlives the
// run, for a hardware event, or on some kernels. Such threads are compared with read() as one sum,
// and each of them only with its own samples.
#include <fmt/core.h>

#include "base/clock.h"
#include "base/strings.h"
#include "base/wide.h"
#include "commands/check/live/tolerances.h"

namespace perftally {
namespace {

using ThreadInstance = ThreadHistory::ThreadInstance;
using ThreadsWithTid = ThreadPairs::ThreadsWithTid;

struct ThreadCounts {
  CountPair counts;
  // This is null for the threads whose counts the kernel gives only as a sum.
  const ThreadInstance* instance = nullptr;
  // The kernel's count is only the value in the thread's last sample.
  bool is_lower_bound = false;
};

class ThreadChecker {
 public:
  ThreadChecker(const CheckInputs& inputs, const ThreadPairs& pairs, const EventResult& event,
                CheckResult& result)
      : inputs_(inputs),
        pairs_(pairs),
        event_(event),
        column_(*event.info.column),
        kernel_(inputs.kernel.events[column_]),
        result_(result) {}

  std::size_t check() {
    find_roots();
    rest_.bpf = event_.unattributed;
    const std::size_t first = result_.comparisons.size();
    for (const auto& [tid, threads] : pairs_.by_tid()) check_tid(tid, threads);
    result_.sort_comparisons_from(first);
    check_counts();
    return rest_size_;
  }

 private:
  bool has_exit_counts(const ThreadInstance& instance) const {
    return instance.cells[column_].final.size() == inputs_.kernel.cpus;
  }

  // read() of an event covers the thread on which it was opened (the root) and all threads that
  // inherited it. If all of those have exited and reported their counts, the rest is the root's
  // own.
  void find_roots() {
    std::map<EventId, Tid> owners;
    for (const CounterReading& counter : inputs_.kernel.counters) {
      if (counter.event != column_) continue;
      owners[counter.id] = counter.tid;
      roots_[counter.tid] += counter.count;
    }
    bool whole = inputs_.lost_records() == 0;
    for (const auto& [tid, threads] : pairs_.by_tid()) {
      whole &= threads.rows.size() == threads.instances.size();
      for (const ThreadInstance* instance : threads.instances) {
        whole &= has_exit_counts(*instance) ||
                 (!instance->fork_ns && roots_.contains(instance->first_tid));
        for (const auto& [id, count] : instance->cells[column_].final) roots_[owners[id]] -= count;
      }
    }
    if (!whole) roots_.clear();
  }

  std::optional<std::uint64_t> final_count_of(const ThreadInstance& instance) const {
    if (has_exit_counts(instance)) return sum_of(instance.cells[column_].final);
    const auto root = roots_.find(instance.first_tid);
    return root != roots_.end() && !instance.fork_ns ? std::optional(root->second) : std::nullopt;
  }

  void add_lifetime(const ThreadInstance& instance, CountPair& counts) const {
    const KernelCounts& run = inputs_.kernel;
    counts.at_edge |= instance.exit_ns.value_or(UINT64_MAX) >= run.stopping_ns ||
                      (run.attached && instance.fork_ns.value_or(0) <= run.started_ns);
    if (!instance.exit_ns) return;
    ++counts.exits;
    counts.outlived_events |= instance.outlived_events;
    // The last thread to exit frees the process's memory. That may be any that exits within 1 ms of
    // the last.
    if (*instance.exit_ns + kNsPerMs < pairs_.end_of_process(instance)) return;
    const std::uint64_t end_ns = std::max(run.end_ns, *instance.exit_ns);
    counts.since_exit_ns = counts.since_exit_ns.value_or(0) + end_ns - *instance.exit_ns;
  }

  void check_tid(Tid tid, const ThreadsWithTid& threads) {
    const auto& [rows, instances] = threads;
    for (const ThreadInstance* instance : instances) {
      check_periods(*instance);
      // The children of such a thread inherit no events, so they have no records.
      rest_.outlived_events |= instance->outlived_events;
    }
    if (rows.size() == instances.size()) {
      for (std::size_t at = 0; at < rows.size(); ++at) check_thread(rows[at], *instances[at]);
      return;
    }
    for (const std::size_t row : rows) rest_.bpf += inputs_.bpf.rows.cells(row)[column_].count;
    for (const ThreadInstance* instance : instances) add_lifetime(*instance, rest_);
    rest_.exits += saturating_sub(rows.size(), instances.size());
    rest_.at_edge |= inputs_.kernel.attached;
    rest_size_ += std::max(rows.size(), instances.size());
    if (!rows.empty() && !instances.empty() && inputs_.lost_records() == 0 &&
        inputs_.bpf.losses == Losses{} && !inputs_.kernel.attached)
      add_finding("threads", tid, std::nullopt,
                  fmt::format("BPF has {} with this tid, and the ring buffer has {}",
                              count_of(rows.size(), "thread"), instances.size()));
  }

  void check_periods(const ThreadInstance& instance) {
    const ThreadHistory::Cell& cell = instance.cells[column_];
    if (!kernel_.has_sample_read || cell.decoded == sum_of(cell.last)) return;
    result_.findings.push_back(wrong_periods(event_.info.name, cell.decoded, sum_of(cell.last)));
    result_.findings.back().tid = instance.thread.tid;
  }

  void check_thread(std::size_t row, const ThreadInstance& instance) {
    const Tally& bpf = inputs_.bpf.rows.cells(row)[column_];
    const ThreadHistory::Cell& cell = instance.cells[column_];
    const std::optional<std::uint64_t> final = final_count_of(instance);
    const std::uint64_t reached = kernel_.samples_each ? cell.decoded : sum_of(cell.last);
    const Thread& thread = instance.thread;
    Comparison& line = result_.comparisons.emplace_back(
        Comparison{event_.info.name, thread.tid, thread.comm, {}, bpf.count, final, cell.decoded});
    if (kernel_.samples) {
      line.bpf_samples = bpf.samples;
      line.ring_samples = cell.samples;
    }

    ThreadCounts candidate{{bpf.count, final.value_or(reached)}, &instance, !final};
    add_lifetime(instance, candidate.counts);
    if (final || bpf.count < reached) candidates_.push_back(candidate);
    if (final) {
      exit_counts_sum_ += *final;
    } else {
      rest_.bpf += bpf.count;
      add_lifetime(instance, rest_);
      ++rest_size_;
    }
    // Clocks are exempt, because two clocks of one thread start and stop at slightly different
    // times.
    if (final && reached > *final && kernel_.kind != EventReading::Kind::kClock)
      add_finding("periods", thread.tid, reached - *final,
                  fmt::format("its samples reach {}, but the kernel's count of it is {}",
                              grouped(reached), grouped(*final)));
  }

  void check_counts() {
    rest_.kernel = saturating_sub(kernel_.read, exit_counts_sum_);
    // Unattributed counts may belong to a thread that is compared on its own, so they need not all
    // belong to the rest.
    rest_.bpf -= std::min(event_.unattributed, saturating_sub(rest_.bpf, rest_.kernel));
    candidates_.push_back({rest_});
    std::ranges::stable_sort(candidates_, {}, [](const ThreadCounts& one) {
      return distance(one.counts.bpf, one.counts.kernel);
    });
    Tolerances tolerances(inputs_, event_);
    for (const ThreadCounts& candidate : candidates_)
      if (const std::uint64_t rest = tolerances.apply(candidate.counts); rest > 0)
        add_count_finding(candidate, rest);
    tolerances.report(result_);
    if (exit_counts_sum_ > kernel_.read)
      add_finding(
          "total", std::nullopt, exit_counts_sum_ - kernel_.read,
          fmt::format("the kernel's counts of the threads add up to {}, but read() gives {}",
                      grouped(exit_counts_sum_), grouped(kernel_.read)));
  }

  void add_count_finding(const ThreadCounts& candidate, std::uint64_t unexplained) {
    const auto& [counts, instance, is_lower_bound] = candidate;
    const std::string whom = instance != nullptr
                                 ? std::string(instance->thread.comm.view())
                                 : fmt::format("the {} that the kernel gives only as a sum",
                                               count_of(rest_size_, "thread"));
    const std::string message = fmt::format(
        "BPF has {} for {}, but {} {}; no known cause explains {} of that", grouped(counts.bpf),
        whom, is_lower_bound ? "its samples reach" : "the kernel counted", grouped(counts.kernel),
        grouped(unexplained));
    add_finding("count", instance != nullptr ? std::optional(instance->thread.tid) : std::nullopt,
                unexplained, message);
  }

  void add_finding(const char* kind, std::optional<Tid> tid, std::optional<std::uint64_t> amount,
                   const std::string& message) {
    result_.findings.push_back({kind, event_.info.name, tid, {}, message, amount});
  }

  const CheckInputs& inputs_;
  const ThreadPairs& pairs_;
  const EventResult& event_;
  std::size_t column_;
  const EventReading& kernel_;
  CheckResult& result_;
  // The counts of the threads on which the events were opened. It is empty if they cannot be known.
  std::map<Tid, std::uint64_t> roots_;
  std::vector<ThreadCounts> candidates_;
  // The sum of the counts that the kernel gave for single threads. `rest_` holds the other threads.
  std::uint64_t exit_counts_sum_ = 0;
  CountPair rest_;
  std::size_t rest_size_ = 0;
};

}  // namespace

std::size_t compare_threads(const CheckInputs& inputs, const ThreadPairs& pairs,
                            const EventResult& event, CheckResult& result) {
  return ThreadChecker(inputs, pairs, event, result).check();
}

}  // namespace perftally
