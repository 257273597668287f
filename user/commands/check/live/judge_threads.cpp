// Compares BPF's count of each thread with the kernel's. The kernel reports a thread's count in
// PERF_RECORD_READ when the thread exits. Threads without such a record are compared as one sum.
#include <fmt/core.h>

#include "base/clock.h"
#include "base/strings.h"
#include "commands/check/live/excuses.h"

namespace perftally {
namespace {

using TrailLife = Trail::Life;
using Namesakes = ThreadPairs::Namesakes;

struct Suspect {
  CountPair counts;
  // This is null for the threads whose counts the kernel gives only as a sum.
  const TrailLife* life = nullptr;
  // The kernel's count is only the value in the thread's last sample.
  bool is_floor = false;
};

class ThreadJudge {
 public:
  ThreadJudge(const Evidence& evidence, const ThreadPairs& pairs, const EventResult& event,
              Verdict& verdict)
      : evidence_(evidence),
        pairs_(pairs),
        event_(event),
        column_(*event.info.column),
        kernel_(evidence.kernel.events[column_]),
        verdict_(verdict) {}

  std::size_t judge() {
    find_roots();
    rest_.bpf = event_.unattributed;
    const auto first = static_cast<std::ptrdiff_t>(verdict_.comparisons.size());
    for (const auto& [tid, namesakes] : pairs_.by_tid()) judge_tid(tid, namesakes);
    std::stable_sort(verdict_.comparisons.begin() + first, verdict_.comparisons.end(),
                     [](const Comparison& a, const Comparison& b) { return a.bpf > b.bpf; });
    judge_counts();
    return rest_size_;
  }

 private:
  bool has_final(const TrailLife& life) const {
    return life.cells[column_].final.size() == evidence_.kernel.cpus;
  }

  // read() of an event covers the thread on which it was opened (the root) and all threads that
  // inherited it. If all of those have exited and reported their counts, the rest is the root's
  // own.
  void find_roots() {
    std::map<EventId, Tid> owners;
    for (const WitnessedCounter& counter : evidence_.kernel.counters) {
      if (counter.event != column_) continue;
      owners[counter.id] = counter.tid;
      roots_[counter.tid] += counter.count;
    }
    bool whole = evidence_.lost_records() == 0;
    for (const auto& [tid, namesakes] : pairs_.by_tid()) {
      whole &= namesakes.rows.size() == namesakes.lives.size();
      for (const TrailLife* life : namesakes.lives) {
        whole &= has_final(*life) || (!life->birth_ns && roots_.contains(life->first_tid));
        for (const auto& [id, count] : life->cells[column_].final) roots_[owners[id]] -= count;
      }
    }
    if (!whole) roots_.clear();
  }

  std::optional<std::uint64_t> final_of(const TrailLife& life) const {
    if (has_final(life)) return sum_of(life.cells[column_].final);
    const auto root = roots_.find(life.first_tid);
    return root != roots_.end() && !life.birth_ns ? std::optional(root->second) : std::nullopt;
  }

  void add_circumstances(const TrailLife& life, CountPair& counts) const {
    const Testimony& run = evidence_.kernel;
    counts.at_edge |= life.exit_ns.value_or(UINT64_MAX) >= run.stopping_ns ||
                      (run.attached && life.birth_ns.value_or(0) <= run.started_ns);
    if (!life.exit_ns) return;
    ++counts.exits;
    counts.outlived_events |= life.outlived_events;
    // The last thread to exit frees the process's memory. That may be any that exits within 1 ms of
    // the last.
    if (*life.exit_ns + kNsPerMs < pairs_.end_of_process(life)) return;
    const std::uint64_t end_ns = std::max(run.end_ns, *life.exit_ns);
    counts.afterlife_ns = counts.afterlife_ns.value_or(0) + end_ns - *life.exit_ns;
  }

  void judge_tid(Tid tid, const Namesakes& namesakes) {
    const auto& [rows, lives] = namesakes;
    for (const TrailLife* life : lives) {
      judge_periods(*life);
      // The children of such a thread inherit no events, so they have no records.
      rest_.outlived_events |= life->outlived_events;
    }
    if (rows.size() == lives.size()) {
      for (std::size_t at = 0; at < rows.size(); ++at) judge_thread(rows[at], *lives[at]);
      return;
    }
    for (const std::size_t row : rows) rest_.bpf += evidence_.bpf.rows.cells(row)[column_].count;
    for (const TrailLife* life : lives) add_circumstances(*life, rest_);
    rest_.exits += rows.size() - std::min(rows.size(), lives.size());
    rest_.at_edge |= evidence_.kernel.attached;
    rest_size_ += std::max(rows.size(), lives.size());
    if (!rows.empty() && !lives.empty() && evidence_.lost_records() == 0 &&
        evidence_.bpf.losses == Losses{} && !evidence_.kernel.attached)
      verdict_.findings.push_back(
          {.kind = "threads",
           .event = event_.info.name,
           .tid = tid,
           .message = fmt::format("BPF has {} with this tid, and the ring buffer has {}",
                                  count_of(rows.size(), "thread"), lives.size())});
  }

  void judge_periods(const TrailLife& life) {
    const Trail::Cell& cell = life.cells[column_];
    if (!kernel_.has_series || cell.decoded == sum_of(cell.last)) return;
    verdict_.findings.push_back(wrong_periods(event_.info.name, cell.decoded, sum_of(cell.last)));
    verdict_.findings.back().tid = life.thread.tid;
  }

  void judge_thread(std::size_t row, const TrailLife& life) {
    const Tally& bpf = evidence_.bpf.rows.cells(row)[column_];
    const Trail::Cell& cell = life.cells[column_];
    const std::optional<std::uint64_t> final = final_of(life);
    const std::uint64_t reached = kernel_.samples_each ? cell.decoded : sum_of(cell.last);
    Comparison& line = verdict_.comparisons.emplace_back(Comparison{
        event_.info.name, life.thread.tid, life.thread.comm, {}, bpf.count, final, cell.decoded});
    if (kernel_.samples) {
      line.bpf_samples = bpf.samples;
      line.ring_samples = cell.samples;
    }

    Suspect suspect{{bpf.count, final.value_or(reached)}, &life, !final};
    add_circumstances(life, suspect.counts);
    if (final || bpf.count < reached) suspects_.push_back(suspect);
    if (final) {
      told_ += *final;
    } else {
      rest_.bpf += bpf.count;
      add_circumstances(life, rest_);
      ++rest_size_;
    }
    // Clocks are exempt, because two clocks of one thread start and stop at slightly different
    // times.
    if (final && reached > *final && kernel_.kind != WitnessedEvent::Kind::kClock)
      verdict_.findings.push_back(
          {"periods",
           event_.info.name,
           life.thread.tid,
           {},
           fmt::format("its samples reach {}, but the kernel's count of it is {}", grouped(reached),
                       grouped(*final)),
           reached - *final});
  }

  void judge_counts() {
    rest_.kernel = kernel_.read - std::min(kernel_.read, told_);
    // Unattributed counts may belong to a thread that is compared on its own, so they need not all
    // belong to the rest.
    rest_.bpf -= std::min(event_.unattributed, rest_.bpf - std::min(rest_.bpf, rest_.kernel));
    suspects_.push_back({rest_});
    std::stable_sort(suspects_.begin(), suspects_.end(), [](const Suspect& a, const Suspect& b) {
      return distance(a.counts.bpf, a.counts.kernel) < distance(b.counts.bpf, b.counts.kernel);
    });
    Excuses excuses(evidence_, event_);
    for (const Suspect& suspect : suspects_)
      if (const std::uint64_t rest = excuses.apply(suspect.counts); rest > 0) accuse(suspect, rest);
    excuses.report(verdict_);
    if (told_ > kernel_.read)
      verdict_.findings.push_back(
          {.kind = "total",
           .event = event_.info.name,
           .message =
               fmt::format("the kernel's counts of the threads add up to {}, but read() gives {}",
                           grouped(told_), grouped(kernel_.read)),
           .amount = told_ - kernel_.read});
  }

  void accuse(const Suspect& suspect, std::uint64_t unexplained) {
    const std::string whom = suspect.life != nullptr
                                 ? std::string(suspect.life->thread.comm.view())
                                 : fmt::format("the {} that the kernel gives only as a sum",
                                               count_of(rest_size_, "thread"));
    verdict_.findings.push_back(
        {.kind = "count",
         .event = event_.info.name,
         .tid = suspect.life != nullptr ? std::optional(suspect.life->thread.tid) : std::nullopt,
         .message = fmt::format("BPF has {} for {}, but {} {}; no known cause explains {} of that",
                                grouped(suspect.counts.bpf), whom,
                                suspect.is_floor ? "its samples reach" : "the kernel counted",
                                grouped(suspect.counts.kernel), grouped(unexplained)),
         .amount = unexplained});
  }

  const Evidence& evidence_;
  const ThreadPairs& pairs_;
  const EventResult& event_;
  std::size_t column_;
  const WitnessedEvent& kernel_;
  Verdict& verdict_;
  // The counts of the threads on which the events were opened. It is empty if they cannot be known.
  std::map<Tid, std::uint64_t> roots_;
  std::vector<Suspect> suspects_;
  // The sum of the counts that the kernel gave for single threads. `rest_` holds the other threads.
  std::uint64_t told_ = 0;
  CountPair rest_;
  std::size_t rest_size_ = 0;
};

}  // namespace

std::size_t judge_threads(const Evidence& evidence, const ThreadPairs& pairs,
                          const EventResult& event, Verdict& verdict) {
  return ThreadJudge(evidence, pairs, event, verdict).judge();
}

}  // namespace perftally
