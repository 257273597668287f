#include "commands/check/file/audit.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "base/wide.h"
#include "commands/check/file/decoding_bugs.h"
#include "session/replay/replay.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxListedItems = 5;

std::string join_first_few(std::vector<std::string> items) {
  if (items.size() > kMaxListedItems) {
    const std::size_t more = items.size() - kMaxListedItems;
    items.resize(kMaxListedItems);
    items.push_back(fmt::format("and {} more", grouped(more)));
  }
  return join(items, ", ");
}

std::string describe_difference(std::uint64_t given, std::uint64_t expected) {
  if (given == expected) return "which is right";
  return fmt::format("which is {} too {}", grouped(distance(given, expected)),
                     given < expected ? "little" : "much");
}

// Watches the records as a file is replayed, and then turns what it saw into findings.
class Auditor {
  using Cell = DecodingBugSums::Cell;

 public:
  explicit Auditor(const PerfDataInfo& file_info) : file_(file_info) {}

  void observe(const Record& record, const SampleAggregator::Outcome& outcome) {
    sums_.observe(record, outcome);
    if (const auto* fork = std::get_if<ForkRecord>(&record.body);
        fork != nullptr && !fork->is_synthesized)
      forked_tids_.insert(record.tid);
    if (const auto* throttle = std::get_if<ThrottleRecord>(&record.body))
      observe_throttle(record.time_ns, *throttle);
    const auto* sample = std::get_if<SampleRecord>(&record.body);
    if (sample == nullptr || sample->values.empty()) return;
    const FileCounter& counter = *file_.find(sample->id);
    const Tid first = first_tids_.emplace(sample->id, record.tid).first->second;
    // Without PERF_RECORD_ID_INDEX, only the samples show that a counter covers a whole CPU: it is
    // not inherited, yet it samples several threads or the idle task.
    const bool looks_cpu_wide =
        !file_.events[counter.event].attr.inherit && (first != record.tid || first == Tid{0});
    const bool is_cpu_wide = counter.tid ? counter.tid == kAnyTask : looks_cpu_wide;
    is_cpu_wide_[counter.event] |= is_cpu_wide;
  }

  void add_findings(const Snapshot& sums, CheckResult& result) const {
    for (const auto& [key, cell] : sums_.cells()) {
      if (cell.instances.size() > 1)
        result.findings.push_back(reuse_finding(key.first, key.second, cell));
      if (cell.decreases > 0)
        result.findings.push_back(backwards_finding(key.first, key.second, cell));
    }
    for (const auto& [event, on_cpus] : is_cpu_wide_) {
      const bool inherits = file_.events[event].attr.inherit;
      if (!inherits && !on_cpus) find_missed_threads(event, result);
      if (inherits && on_cpus) find_inherited_cpus(event, result);
    }
    for (std::size_t event = 0; event < file_.events.size(); ++event)
      if (file_.events[event].lacks_periods() && sums.totals.events[event].samples > 0)
        result.findings.push_back(
            {.kind = "no-periods",
             .event = name(event),
             .message = "it was sampled at a frequency, and its samples have no periods; perf "
                        "weighs them all alike, and its sum is no count"});
    if (sums.totals.losses.records > 0) result.findings.push_back(loss_finding(sums.totals));
    for (const auto& [event, throttles] : throttles_)
      result.findings.push_back(throttling_finding(event, throttles));
    note_old_perf_errors(result);
  }

 private:
  struct Throttles {
    std::uint64_t count = 0;
    std::uint64_t ended = 0;
    std::uint64_t length_ns = 0;
  };

  std::string name(std::size_t event) const { return file_.name_of(file_.events[event]); }

  bool perf_keys_by_thread(std::size_t index) const {
    return file_.events[index].requests_per_thread_values();
  }

  // The sum that `perf report` gives, from version 6.13 on.
  std::uint64_t perf_sum(std::size_t event, const Cell& cell) const {
    if (cell.as(DecodingBug::kRunningTotals) == 0) return cell.period();
    return cell.as(perf_keys_by_thread(event) ? DecodingBug::kAcrossReuse
                                              : DecodingBug::kByIdAlone);
  }

  void observe_throttle(std::uint64_t time_ns, const ThrottleRecord& throttle) {
    const FileCounter* counter = file_.find(throttle.id);
    const std::size_t event = counter != nullptr ? counter->event : 0;
    if (!throttle.ends) {
      ++throttles_[event].count;
      throttled_since_ns_[throttle.stream] = time_ns;
    } else if (const auto began = throttled_since_ns_.extract(throttle.stream)) {
      ++throttles_[event].ended;
      throttles_[event].length_ns += saturating_sub(time_ns, began.mapped());
    }
  }

  Finding reuse_finding(std::size_t event, Tid tid, const Cell& cell) const {
    std::vector<std::string> instances;
    instances.reserve(cell.instances.size());
    for (const DecodingBugSums::ThreadInstance& instance : cell.instances)
      instances.push_back(fmt::format("{} {}", instance.comm.view(), grouped(instance.period)));
    const std::uint64_t given = perf_sum(event, cell);
    std::string message =
        fmt::format("{} had this tid ({}); perf report gives them one row of {}, {} for their sum",
                    count_of(instances.size(), "thread"), join_first_few(instances), grouped(given),
                    describe_difference(given, cell.period()));
    if (cell.wraps > 0 && perf_keys_by_thread(event))
      message += fmt::format(", and gives {} a period near 2^64", count_of(cell.wraps, "sample"));
    return {"tid-reuse", name(event), tid, {}, message, distance(given, cell.period())};
  }

  Finding backwards_finding(std::size_t event, Tid tid, const Cell& cell) const {
    const std::uint64_t given = perf_sum(event, cell);
    const std::string message = fmt::format(
        "the counter runs backwards in {}, by {} in all, with no fork or exit to explain it; perf "
        "gives each a period near 2^64, and the tid a sum of {} where perftally gives {}",
        count_of(cell.decreases, "sample"), grouped(cell.decreased_by), grouped(given),
        grouped(cell.period()));
    return {"backwards", name(event), tid, {}, message, distance(given, cell.period())};
  }

  void find_missed_threads(std::size_t event, CheckResult& result) const {
    std::vector<std::string> missed;
    for (const Tid tid : forked_tids_)
      if (!sums_.cells().contains({event, tid})) missed.push_back(std::to_string(raw(tid)));
    if (missed.empty()) return;
    const std::string message = fmt::format(
        "this :S group was not inherited, so it missed {} ({}) and any that those started; no file "
        "or report has their counts; record with perf 6.13 or later, without --no-inherit",
        count_of(missed.size(), "thread"), join_first_few(missed));
    result.findings.push_back({"not-inherited", name(event), {}, {}, message});
  }

  void find_inherited_cpus(std::size_t event, CheckResult& result) const {
    std::uint64_t given = 0;
    std::uint64_t expected = 0;
    const DecodingBugSums::Cells& cells = sums_.cells();
    for (auto cell = cells.lower_bound({event, Tid{INT32_MIN}});
         cell != cells.end() && cell->first.first == event; ++cell) {
      given += perf_sum(event, cell->second);
      expected += cell->second.period();
    }
    if (given == expected) return;
    const std::string message = fmt::format(
        "the event counts whole CPUs but is marked as inherited, so perf 6.13 and later take its "
        "values for each thread's own; they give {}, {}",
        grouped(given), describe_difference(given, expected));
    result.findings.push_back(
        {"inherited-on-cpus", name(event), {}, {}, message, distance(given, expected)});
  }

  Finding loss_finding(const Totals& totals) const {
    const std::uint64_t lost = totals.losses.records;
    double kept = 0;
    for (std::size_t event = 0; event < file_.events.size(); ++event)
      if (is_cpu_wide_.empty() || is_cpu_wide_.contains(event))
        kept += static_cast<double>(totals.events[event].samples);
    const double part = static_cast<double>(lost) / (static_cast<double>(lost) + kept);
    const std::string message = fmt::format(
        "the recording lost {}, or {:.1f}% if all were samples; {}", count_of(lost, "record"),
        100 * part,
        is_cpu_wide_.empty() ? "perf's sums are short by about as much"
                             : "a counter's next sample makes up for the lost ones, so perf's "
                               "sums are short only where its last ones were lost");
    return {"lost-records", {}, {}, {}, message, lost};
  }

  Finding throttling_finding(std::size_t event, const Throttles& throttles) const {
    std::string message = "the kernel throttled it " + count_of(throttles.count, "time");
    if (throttles.ended > 0)
      message +=
          fmt::format("; the {} whose end is recorded took {:.3f} ms", grouped(throttles.ended),
                      static_cast<double>(throttles.length_ns) / 1e6);
    message += file_.events[event].is_clock() && throttles.ended == throttles.count
                   ? ", and perf's sum is short by up to that"
                   : "; perf's sum lacks what happened meanwhile, which the file does not say";
    return {"throttling", name(event), {}, {}, message, throttles.count};
  }

  void note_old_perf_errors(CheckResult& result) const {
    std::size_t wrong = 0;
    for (const auto& [key, cell] : sums_.cells())
      if (perf_keys_by_thread(key.first) && cell.as(DecodingBug::kByIdAlone) != cell.period())
        ++wrong;
    if (wrong > 0)
      result.notes.push_back(fmt::format(
          "perf before 6.13 keys deltas by id alone, and gets {} of this file's {} wrong",
          grouped(wrong), count_of(sums_.cells().size(), "row")));
  }

  const PerfDataInfo& file_;
  DecodingBugSums sums_;
  std::set<Tid> forked_tids_;
  std::unordered_map<EventId, Tid> first_tids_;
  // Whether the event counts whole CPUs, for each event whose samples carry counter values.
  std::map<std::size_t, bool> is_cpu_wide_;
  std::map<std::size_t, Throttles> throttles_;
  std::unordered_map<EventId, std::uint64_t> throttled_since_ns_;
};

}  // namespace

CheckResult audit(Recording& recording, const Messages& messages) {
  Auditor auditor(recording.file_info());
  ReplayRequest request{.keys = Keys{}, .merge = false, .explains_losses = false};
  request.on_record = [&](const Record& record, const SampleAggregator::Outcome& outcome, Bytes) {
    auditor.observe(record, outcome);
  };
  const Snapshot sums = Replay(recording, request, messages).run();

  std::uint64_t samples = 0;
  for (const Tally& total : sums.totals.events) samples += total.samples;
  CheckResult result{.subject =
                         fmt::format("{} of {}", count_of(samples, "sample"), recording.name())};
  auditor.add_findings(sums, result);
  if (recording.file_info().stat) {
    result.subject = "the counts of " + recording.name();
    if (const std::uint64_t decreases = sums.totals.losses.reads; decreases > 0)
      result.findings.push_back(
          {.kind = "backwards",
           .message =
               fmt::format("{} fell below the one before; perf takes each for a delta near 2^64",
                           count_of(decreases, "counter reading"))});
  }
  if (recording.warnings().cut_short)
    result.findings.push_back(
        {.kind = "cut-short",
         .message = "the recording is cut short; how much is missing cannot be known"});
  return result;
}

}  // namespace perftally
