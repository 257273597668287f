#include "commands/check/live/evidence.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/strings.h"
#include "commands/check/live/excuses.h"

namespace perftally {
namespace {

std::string range_text(std::uint64_t least, std::uint64_t most) {
  return least == most ? grouped(most) : fmt::format("{} to {}", grouped(least), grouped(most));
}

std::uint64_t outside(std::uint64_t value, std::uint64_t least, std::uint64_t most) {
  return distance(value, std::clamp(value, std::min(least, most), most));
}

// Reports a BPF sum outside the range that read() allows. A shortfall is explained if BPF itself
// reported failed reads.
Finding range_finding(const Evidence& evidence, const char* kind, const EventResult& event,
                      const WitnessedDie& sums) {
  const bool failed = evidence.bpf.losses.reads > 0 && sums.bpf < sums.least;
  return {.kind = failed ? "failed-reads" : kind,
          .event = event.info.name,
          .message = fmt::format("BPF has {}, but read() around the same moments gives {}{}",
                                 grouped(sums.bpf), range_text(sums.least, sums.most),
                                 failed ? "; some of BPF's reads failed" : ""),
          .amount = outside(sums.bpf, sums.least, sums.most),
          .explained = failed};
}

void name_timing(const EventResult& event, std::uint64_t later, Verdict& verdict) {
  if (later == 0) return;
  verdict.findings.push_back(
      {.kind = "timing",
       .event = event.info.name,
       .message = fmt::format("read() has {} more, as it starts before BPF and stops after it; a "
                              "reading just inside BPF's time has less",
                              with_unit(event, later)),
       .amount = later,
       .explained = true});
}

void judge_dies(const Evidence& evidence, const EventResult& event, Verdict& verdict) {
  if (event.info.is_level) {
    verdict.notes.push_back(event.info.name +
                            " is a gauge, so two readings of it cannot be compared");
    return;
  }
  const std::size_t total = verdict.comparisons.size();
  verdict.comparisons.push_back({.event = event.info.name, .bpf = event.total.count, .read = 0});
  std::uint64_t of_dies = 0;
  std::uint64_t later = 0;
  for (const WitnessedDie& die : evidence.kernel.dies) {
    if (die.column != event.info.column) continue;
    verdict.comparisons.push_back(
        {.event = event.info.name, .die = die.place, .bpf = die.bpf, .read = die.most});
    *verdict.comparisons[total].read += die.most;
    of_dies += die.bpf;
    if (outside(die.bpf, die.least, die.most) == 0) {
      later += die.most - die.bpf;
      continue;
    }
    verdict.findings.push_back(range_finding(evidence, "die", event, die));
    verdict.findings.back().die = die.place;
  }
  name_timing(event, later, verdict);
  if (of_dies != event.total.count)
    verdict.findings.push_back(
        {.kind = "total",
         .event = event.info.name,
         .message = fmt::format("BPF's dies add up to {}, but its total is {}", grouped(of_dies),
                                grouped(event.total.count)),
         .amount = distance(of_dies, event.total.count)});
}

// Compares totals when whole CPUs are counted. Each CPU has one counter for all threads, so only
// BPF can split its count by thread.
void judge_cpus(const Evidence& evidence, const EventResult& event, std::uint64_t decoded,
                Verdict& verdict) {
  const WitnessedEvent& kernel = evidence.kernel.events[*event.info.column];
  if (outside(event.total.count, kernel.least, kernel.read) > 0) {
    Finding& finding = verdict.findings.emplace_back(
        range_finding(evidence, "total", event,
                      {.bpf = event.total.count, .least = kernel.least, .most = kernel.read}));
    // BPF counts a context switch just before the kernel does. If the group is throttled in
    // between, the kernel misses that one switch on each CPU.
    if (evidence.decoded.losses.throttles > 0 && event.total.count > kernel.read &&
        finding.amount <= evidence.kernel.cpus) {
      finding.kind = "throttling";
      finding.explained = true;
    }
  } else {
    name_timing(event, kernel.read - event.total.count, verdict);
  }
  const std::uint64_t reached = sum_of(evidence.trail.last_by_id(*event.info.column));
  if (kernel.has_series && decoded != reached)
    verdict.findings.push_back(wrong_periods(event.info.name, decoded, reached));
}

void judge_tail(const Evidence& evidence, const EventResult& event, const Comparison& sums,
                Verdict& verdict) {
  const WitnessedEvent& kernel = evidence.kernel.events[*event.info.column];
  const std::uint64_t read = *sums.read;
  const std::uint64_t decoded = *sums.decoded;
  if (decoded == read) return;
  const std::uint64_t gap = distance(read, decoded);
  Finding finding{.kind = "tail", .event = sums.event, .amount = gap, .explained = true};
  if (decoded < read) {
    finding.message = fmt::format(
        "{}, or {:.1f}%, {}", with_unit(event, gap),
        100 * static_cast<double>(gap) / static_cast<double>(read),
        !kernel.samples && !kernel.has_series ? "are in no sample, as none could read this event"
        : evidence.lost_records() > 0         ? "came after the last samples that were kept"
        : evidence.kernel.of_tasks            ? "came after each thread's last sample"
                                              : "came after each CPU's last sample");
  } else if (!kernel.has_series) {
    finding.kind = "estimate";
    finding.message = fmt::format(
        "the periods add up to {} more than read(): a sample without counter values may carry "
        "the next period instead of the one that ended",
        grouped(gap));
  } else if (decoded <= kernel.read_of_samplers && kernel.kind == WitnessedEvent::Kind::kClock) {
    finding.kind = "two-counters";
    finding.message = fmt::format(
        "the periods add up to {} more than read(), which comes from a separate counter",
        with_unit(event, gap));
  } else {
    finding.kind = "periods";
    finding.explained = false;
    finding.message = fmt::format("the periods add up to {}, which is {} more than read() gives",
                                  grouped(decoded), grouped(gap));
  }
  verdict.findings.push_back(finding);
}

// Returns the number of threads whose counts the kernel gave only as a sum.
std::size_t judge_event(const Evidence& evidence, const ThreadPairs& pairs,
                        const EventResult& event, Verdict& verdict) {
  const std::size_t column = *event.info.column;
  const WitnessedEvent& kernel = evidence.kernel.events[column];
  Comparison sums{.event = event.info.name, .bpf = event.total.count, .read = kernel.read};
  std::uint64_t decoded = 0;
  std::uint64_t samples = 0;
  for (const auto& [serial, life] : evidence.trail.lives()) {
    decoded += life.cells[column].decoded;
    samples += life.cells[column].samples;
  }
  sums.decoded = decoded;
  if (kernel.samples) {
    sums.bpf_samples = event.total.samples;
    sums.ring_samples = samples;
  }
  verdict.comparisons.push_back(sums);

  const std::size_t pooled =
      evidence.kernel.of_tasks ? judge_threads(evidence, pairs, event, verdict) : 0;
  if (!evidence.kernel.of_tasks) judge_cpus(evidence, event, decoded, verdict);
  if (kernel.samples) judge_samples(evidence, event, verdict);
  judge_tail(evidence, event, sums, verdict);
  return pooled;
}

void name_losses(const Evidence& evidence, Verdict& verdict) {
  if (const std::uint64_t lost = evidence.lost_records(); lost > 0)
    verdict.findings.push_back(
        {.kind = "ring-loss",
         .message =
             fmt::format("a full perf ring buffer lost {}; sample less often to compare them all",
                         count_of(lost, "record")),
         .amount = lost,
         .explained = true});
  if (const std::uint64_t stops = evidence.decoded.losses.throttles; stops > 0)
    verdict.findings.push_back({.kind = "throttling",
                                .message = fmt::format("the kernel throttled a sampling event {}",
                                                       count_of(stops, "time")),
                                .amount = stops,
                                .explained = true});
}

}  // namespace

Verdict judge(const Evidence& evidence) {
  Verdict verdict{.engine = evidence.bpf.engine};
  const ThreadPairs pairs(evidence.bpf.rows, evidence.trail);
  std::size_t events = 0;
  std::map<std::size_t, std::vector<std::string>> pooled;
  for (const EventResult& event : evidence.bpf.events) {
    if (!event.info.column) {
      verdict.notes.push_back(
          fmt::format("{} is {}, and was left out", event.info.name, status_name(event.status)));
      continue;
    }
    ++events;
    if (event.info.uncore_engine)
      judge_dies(evidence, event, verdict);
    else
      pooled[judge_event(evidence, pairs, event, verdict)].push_back(event.info.name);
  }
  if (!evidence.kernel.of_tasks && !evidence.kernel.events.empty())
    verdict.notes.emplace_back(
        "read() cannot split a CPU's count by thread, so threads are compared only by their "
        "samples");
  for (const auto& [threads, names] : pooled)
    if (threads > 1)
      verdict.notes.push_back(fmt::format(
          "read() has {} only as a sum for {}, so each of them is compared only with its samples",
          count_of(threads, "thread"), join(names, ", ")));
  if (events == 0)
    throw Error("none of the events can be counted here, so there is nothing to check");
  name_losses(evidence, verdict);
  std::stable_partition(verdict.findings.begin(), verdict.findings.end(),
                        [](const Finding& finding) { return !finding.explained; });
  verdict.subject = count_of(events, "event");
  if (!evidence.kernel.events.empty())
    verdict.subject += " of " + count_of(evidence.bpf.rows.size(), "thread");
  return verdict;
}

}  // namespace perftally
