#include "commands/check/file/audit.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "commands/check/file/misreadings.h"
#include "session/replay/replay.h"

namespace perftally {
namespace {

constexpr std::size_t kMostListed = 5;

std::string list_some(std::vector<std::string> items) {
  if (items.size() > kMostListed) {
    const std::size_t more = items.size() - kMostListed;
    items.resize(kMostListed);
    items.push_back(fmt::format("and {} more", grouped(more)));
  }
  return join(items, ", ");
}

std::string how_far(std::uint64_t given, std::uint64_t right) {
  if (given == right) return "which is right";
  return fmt::format("which is {} too {}", grouped(distance(given, right)),
                     given < right ? "little" : "much");
}

// Watches the records as a file is replayed, and then turns what it saw into findings.
class Auditor {
 public:
  explicit Auditor(const FileFacts& facts) : facts_(facts) {}

  void observe(const Record& record, const SampleAccount::Outcome& outcome) {
    sums_.observe(record, outcome);
    if (const auto* fork = std::get_if<ForkRecord>(&record.body);
        fork != nullptr && !fork->is_made_up)
      born_.insert(record.tid);
    if (const auto* throttle = std::get_if<ThrottleRecord>(&record.body))
      observe_throttle(record.time_ns, *throttle);
    const auto* sample = std::get_if<SampleRecord>(&record.body);
    if (sample == nullptr || sample->values.empty()) return;
    const FileCounter& counter = *facts_.find(sample->id);
    const Tid first = first_tids_.emplace(sample->id, record.tid).first->second;
    // Without PERF_RECORD_ID_INDEX, only the samples show that a counter covers a whole CPU: it is
    // not inherited, yet it samples several threads or the idle task.
    const bool seems_so =
        !facts_.events[counter.event].attr.inherit && (first != record.tid || first == Tid{0});
    const bool many = counter.tid ? counter.tid == kAnyTask : seems_so;
    counts_cpus_[counter.event] |= many;
  }

  void conclude(const Snapshot& sums, Verdict& verdict) const {
    for (const auto& [key, cell] : sums_.cells()) {
      if (cell.lives.size() > 1) verdict.findings.push_back(reuse(key.first, key.second, cell));
      if (cell.falls > 0) verdict.findings.push_back(fall(key.first, key.second, cell));
    }
    for (const auto& [event, on_cpus] : counts_cpus_) {
      const bool inherits = facts_.events[event].attr.inherit;
      if (!inherits && !on_cpus) find_missed(event, verdict);
      if (inherits && on_cpus) find_inherited_cpus(event, verdict);
    }
    for (std::size_t event = 0; event < facts_.events.size(); ++event)
      if (facts_.events[event].lacks_periods() && sums.totals.events[event].samples > 0)
        verdict.findings.push_back(
            {.kind = "no-periods",
             .event = name(event),
             .message = "it was sampled at a frequency, and its samples have no periods; perf "
                        "weighs them all alike, and its sum is no count"});
    if (sums.totals.losses.records > 0) verdict.findings.push_back(loss(sums.totals));
    for (const auto& [event, stops] : stops_) verdict.findings.push_back(throttling(event, stops));
    note_old_perf(verdict);
  }

 private:
  struct Stops {
    std::uint64_t count = 0;
    std::uint64_t ended = 0;
    std::uint64_t length_ns = 0;
  };

  std::string name(std::size_t event) const { return facts_.name_of(facts_.events[event]); }

  bool perf_keys_by_thread(std::size_t index) const {
    return facts_.events[index].asks_for_thread_series();
  }

  // The sum that `perf report` gives, from version 6.13 on.
  std::uint64_t perf_sum(std::size_t event, const Misreadings::Cell& cell) const {
    if (cell.as(Misreading::kRunningTotals) == 0) return cell.period();
    return cell.as(perf_keys_by_thread(event) ? Misreading::kAcrossReuse : Misreading::kByIdAlone);
  }

  void observe_throttle(std::uint64_t time_ns, const ThrottleRecord& throttle) {
    const FileCounter* counter = facts_.find(throttle.id);
    const std::size_t event = counter != nullptr ? counter->event : 0;
    if (!throttle.ends) {
      ++stops_[event].count;
      stopped_ns_[throttle.stream] = time_ns;
    } else if (const auto began = stopped_ns_.extract(throttle.stream)) {
      ++stops_[event].ended;
      stops_[event].length_ns += time_ns - std::min(time_ns, began.mapped());
    }
  }

  Finding reuse(std::size_t event, Tid tid, const Misreadings::Cell& cell) const {
    std::vector<std::string> lives;
    lives.reserve(cell.lives.size());
    for (const Misreadings::Life& life : cell.lives)
      lives.push_back(fmt::format("{} {}", life.comm.view(), grouped(life.period)));
    const std::uint64_t given = perf_sum(event, cell);
    std::string message =
        fmt::format("{} had this tid ({}); perf report gives them one row of {}, {} for their sum",
                    count_of(lives.size(), "thread"), list_some(lives), grouped(given),
                    how_far(given, cell.period()));
    if (cell.wraps > 0 && perf_keys_by_thread(event))
      message += fmt::format(", and gives {} a period near 2^64", count_of(cell.wraps, "sample"));
    return {"tid-reuse", name(event), tid, {}, message, distance(given, cell.period())};
  }

  Finding fall(std::size_t event, Tid tid, const Misreadings::Cell& cell) const {
    const std::uint64_t given = perf_sum(event, cell);
    const std::string message = fmt::format(
        "the counter runs backwards in {}, by {} in all, with no fork or exit to explain it; perf "
        "gives each a period near 2^64, and the tid a sum of {} where perftally gives {}",
        count_of(cell.falls, "sample"), grouped(cell.fallen), grouped(given),
        grouped(cell.period()));
    return {"backwards", name(event), tid, {}, message, distance(given, cell.period())};
  }

  void find_missed(std::size_t event, Verdict& verdict) const {
    std::vector<std::string> missed;
    for (const Tid tid : born_)
      if (!sums_.cells().contains({event, tid})) missed.push_back(std::to_string(raw(tid)));
    if (missed.empty()) return;
    const std::string message = fmt::format(
        "this :S group was not inherited, so it missed {} ({}) and any that those started; no file "
        "or report has their counts; record with perf 6.13 or later, without --no-inherit",
        count_of(missed.size(), "thread"), list_some(missed));
    verdict.findings.push_back({"not-inherited", name(event), {}, {}, message});
  }

  void find_inherited_cpus(std::size_t event, Verdict& verdict) const {
    std::uint64_t given = 0;
    std::uint64_t right = 0;
    const Misreadings::Cells& cells = sums_.cells();
    for (auto cell = cells.lower_bound({event, Tid{INT32_MIN}});
         cell != cells.end() && cell->first.first == event; ++cell) {
      given += perf_sum(event, cell->second);
      right += cell->second.period();
    }
    if (given == right) return;
    const std::string message = fmt::format(
        "the event counts whole CPUs but is marked as inherited, so perf 6.13 and later take its "
        "values for each thread's own; they give {}, {}",
        grouped(given), how_far(given, right));
    verdict.findings.push_back(
        {"inherited-on-cpus", name(event), {}, {}, message, distance(given, right)});
  }

  Finding loss(const Totals& totals) const {
    const std::uint64_t lost = totals.losses.records;
    double kept = 0;
    for (std::size_t event = 0; event < facts_.events.size(); ++event)
      if (counts_cpus_.empty() || counts_cpus_.contains(event))
        kept += static_cast<double>(totals.events[event].samples);
    const double part = static_cast<double>(lost) / (static_cast<double>(lost) + kept);
    const std::string message = fmt::format(
        "the recording lost {}, or {:.1f}% if all were samples; {}", count_of(lost, "record"),
        100 * part,
        counts_cpus_.empty() ? "perf's sums are short by about as much"
                             : "a counter's next sample makes up for the lost ones, so perf's "
                               "sums are short only where its last ones were lost");
    return {"lost-records", {}, {}, {}, message, lost};
  }

  Finding throttling(std::size_t event, const Stops& stops) const {
    std::string message = "the kernel throttled it " + count_of(stops.count, "time");
    if (stops.ended > 0)
      message += fmt::format("; the {} whose end is recorded took {:.3f} ms", grouped(stops.ended),
                             static_cast<double>(stops.length_ns) / 1e6);
    message += facts_.events[event].is_clock() && stops.ended == stops.count
                   ? ", and perf's sum is short by up to that"
                   : "; perf's sum lacks what happened meanwhile, which the file does not say";
    return {"throttling", name(event), {}, {}, message, stops.count};
  }

  void note_old_perf(Verdict& verdict) const {
    std::size_t wrong = 0;
    for (const auto& [key, cell] : sums_.cells())
      if (perf_keys_by_thread(key.first) && cell.as(Misreading::kByIdAlone) != cell.period())
        ++wrong;
    if (wrong > 0)
      verdict.notes.push_back(fmt::format(
          "perf before 6.13 keys deltas by id alone, and gets {} of this file's {} wrong",
          grouped(wrong), count_of(sums_.cells().size(), "row")));
  }

  const FileFacts& facts_;
  Misreadings sums_;
  std::set<Tid> born_;
  std::unordered_map<EventId, Tid> first_tids_;
  // Whether the event counts whole CPUs, for each event whose samples carry counter values.
  std::map<std::size_t, bool> counts_cpus_;
  std::map<std::size_t, Stops> stops_;
  std::unordered_map<EventId, std::uint64_t> stopped_ns_;
};

}  // namespace

Verdict audit(Recording& recording, const Messages& messages) {
  Auditor auditor(recording.facts());
  ReplayRequest request{.keys = Keys{}, .merge = false, .explains_losses = false};
  request.on_record = [&](const Record& record, const SampleAccount::Outcome& outcome, Bytes) {
    auditor.observe(record, outcome);
  };
  const Snapshot sums = Replay(recording, request, messages).run();

  std::uint64_t samples = 0;
  for (const Tally& total : sums.totals.events) samples += total.samples;
  Verdict verdict{.subject =
                      fmt::format("{} of {}", count_of(samples, "sample"), recording.name())};
  auditor.conclude(sums, verdict);
  if (recording.facts().stat) {
    verdict.subject = "the counts of " + recording.name();
    if (const std::uint64_t falls = sums.totals.losses.reads; falls > 0)
      verdict.findings.push_back(
          {.kind = "backwards",
           .message =
               fmt::format("{} fell below the one before; perf takes each for a delta near 2^64",
                           count_of(falls, "counter reading"))});
  }
  if (recording.remarks().cut_short)
    verdict.findings.push_back(
        {.kind = "cut-short",
         .message = "the recording is cut short; how much is missing cannot be known"});
  return verdict;
}

Verdict audit_claims(Recording& recording, const std::vector<Claim>& claims,
                     const Messages& messages) {
  Misreadings sums;
  ReplayRequest request{.keys = Keys{}, .merge = false};
  request.on_record = [&](const Record& record, const SampleAccount::Outcome& outcome, Bytes) {
    sums.observe(record, outcome);
  };
  Replay(recording, request, messages).run();
  const FileFacts& facts = recording.facts();
  if (facts.stat)
    throw Error(recording.name() + " holds counts, and no samples to compare periods with",
                "give a file of `perf record`");

  std::vector<std::string> names;
  names.reserve(facts.events.size());
  for (const FileEvent& event : facts.events) names.push_back(facts.name_of(event));
  Verdict verdict{
      .subject = fmt::format("{} against {}", count_of(claims.size(), "row"), recording.name())};
  judge_claims(claims, names, sums, verdict);
  return verdict;
}

}  // namespace perftally
