#include "commands/check/file/external_rows.h"

#include <fmt/core.h>

#include <set>

#include "base/error.h"
#include "base/strings.h"
#include "commands/check/file/decoding_bugs.h"
#include "model/event_name.h"
#include "session/replay/replay.h"

namespace perftally {
namespace {

using Cell = DecodingBugSums::Cell;
// A CSV file cannot distinguish events with the same name, so they share the first one's index.
using EventAndTid = std::pair<std::size_t, Tid>;

class ExternalChecker {
 public:
  ExternalChecker(const std::vector<std::string>& events, const DecodingBugSums& sums,
                  CheckResult& result)
      : events_(events), result_(result) {
    for (std::size_t event = 0; event < events.size(); ++event) {
      if (!exact_.emplace(events[event], event).second) continue;
      loose_[lower(events[event])].push_back(event);
      // The base of "cycles:u", "cycles/inherit/" or "cycles:" is "cycles". A tracepoint keeps its
      // colon.
      plain_[lower(parse_event_name(events[event]).base)].push_back(event);
    }
    for (const auto& [key, cell] : sums.cells()) {
      const std::size_t event = exact_[events[key.first]];
      Cell& merged = cells_[{event, key.second}];
      merged.pid = cell.pid;
      merged.instances.insert(merged.instances.end(), cell.instances.begin(), cell.instances.end());
      for (std::size_t bug = 0; bug < cell.buggy_sums.size(); ++bug)
        merged.buggy_sums[bug] += cell.buggy_sums[bug];
      by_process_[{event, leader_of(cell.pid)}] += cell.period();
    }
  }

  void check(const std::vector<ExternalRow>& external_rows) {
    std::map<EventAndTid, std::vector<const ExternalRow*>> given;
    for (const ExternalRow& external : external_rows)
      if (const auto event = find_event(external))
        given[{*event, external.tid}].push_back(&external);
    for (const auto& [key, rows] : given) count_bug_matches(key, rows);
    for (const auto& [key, rows] : given) check_rows(key, rows);

    std::set<std::size_t> named;
    std::set<std::size_t> unnamed;
    for (const auto& [key, rows] : given) named.insert(key.first);
    for (const auto& [key, cell] : cells_) {
      if (given.contains(key) || cell.period() == 0) continue;
      if (!named.contains(key.first))
        unnamed.insert(key.first);
      else
        report("missing-row", key, cell.period(),
               fmt::format("no row, but the file has {}{}", grouped(cell.period()),
                           likely_cause(key, 0).value_or("")));
    }
    for (const std::size_t event : unnamed)
      result_.notes.push_back(
          fmt::format("no row names {}, so it was not compared", events_[event]));
  }

 private:
  std::optional<std::size_t> find_event(const ExternalRow& external) {
    std::string_view name = external.event;
    if (!exact_.contains(external.event) && name.ends_with(':')) name.remove_suffix(1);
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    const auto loose = loose_.find(lower(name));
    const auto plain = plain_.find(lower(name));
    std::vector<std::string> candidates;
    if (loose != loose_.end() || plain != plain_.end()) {
      const std::vector<std::size_t>& matches = (loose != loose_.end() ? loose : plain)->second;
      if (matches.size() == 1) return matches.front();
      for (const std::size_t event : matches) candidates.push_back(events_[event]);
      throw Error(
          fmt::format("'{}' in row {} could be {}", name, external.row, join(candidates, " or ")),
          "write the event's whole name");
    }
    if (!unknown_.insert(external.event).second) return std::nullopt;
    const std::string hint = unknown_.size() < kMaxHints ? suggest(name, events_) : "";
    const std::string message =
        fmt::format("row {} is the first to name this event, which the file does not have{}{}",
                    external.row, hint.empty() ? "" : "; ", hint);
    result_.findings.push_back({"unknown-event", external.event, {}, {}, message});
    return std::nullopt;
  }

  static std::uint64_t sum_of(const std::vector<const ExternalRow*>& rows) {
    std::uint64_t sum = 0;
    for (const ExternalRow* external : rows) sum += external->period;
    return sum;
  }

  // A bug that explains many rows is likelier than one that matches a single row by chance.
  void count_bug_matches(const EventAndTid& key, const std::vector<const ExternalRow*>& rows) {
    const auto cell = cells_.find(key);
    if (cell == cells_.end()) return;
    for (std::size_t bug = 0; bug < bug_matches_.size(); ++bug)
      if (cell->second.buggy_sums[bug] == sum_of(rows)) ++bug_matches_[bug];
  }

  std::optional<std::string> likely_cause(const EventAndTid& key, std::uint64_t reported) const {
    const auto cell = cells_.find(key);
    std::optional<std::size_t> best;
    const bool has_values =
        cell != cells_.end() && cell->second.as(DecodingBug::kRunningTotals) > 0;
    for (std::size_t bug = 0; cell != cells_.end() && bug < bug_matches_.size(); ++bug) {
      const bool applies = has_values || static_cast<DecodingBug>(bug) == DecodingBug::kSampleCount;
      if (applies && cell->second.buggy_sums[bug] == reported &&
          bug_matches_[bug] > (best ? bug_matches_[*best] : 0))
        best = bug;
    }
    if (best) return fmt::format("; the tool likely {}", describe(static_cast<DecodingBug>(*best)));
    const auto process = by_process_.find(key);
    if (process != by_process_.end() && process->second == reported)
      return "; the tool likely adds up by pid, and not by tid";
    return std::nullopt;
  }

  // A single row may cover all threads that had a tid. But if the tool gives one row for each
  // thread, each row must be correct.
  static bool splits_correctly(const Cell& cell, const std::vector<const ExternalRow*>& rows) {
    std::multiset<std::uint64_t> reported;
    std::multiset<std::uint64_t> expected;
    for (const ExternalRow* external : rows) reported.insert(external->period);
    for (const DecodingBugSums::ThreadInstance& instance : cell.instances)
      expected.insert(instance.period);
    return reported.size() != expected.size() || reported == expected;
  }

  void check_rows(const EventAndTid& key, const std::vector<const ExternalRow*>& rows) {
    const auto cell = cells_.find(key);
    const std::uint64_t expected = cell != cells_.end() ? cell->second.period() : 0;
    const std::uint64_t reported = sum_of(rows);
    const ExternalRow& first = *rows.front();
    const std::string subject =
        rows.size() == 1 ? fmt::format("row {} gives", first.row)
                         : fmt::format("row {} and {} more give", first.row, rows.size() - 1);
    if (reported == expected) {
      if (cell != cells_.end() && !splits_correctly(cell->second, rows))
        report(
            "wrong-row", key, std::nullopt,
            subject + " the right sum, but split it wrongly among the threads that had this tid");
      return;
    }
    const bool negative = first.is_negative && static_cast<std::int64_t>(reported) < 0;
    report(cell == cells_.end() ? "extra-row" : "wrong-row", key,
           negative ? expected - reported : distance(reported, expected),
           fmt::format("{} {}{}, but the file has {}{}", subject, negative ? "-" : "",
                       grouped(negative ? -reported : reported),
                       cell == cells_.end() ? "no sample of it" : grouped(expected),
                       likely_cause(key, reported).value_or("; no usual mistake gives that")));
  }

  void report(const char* kind, const EventAndTid& key, std::optional<std::uint64_t> amount,
              const std::string& message) {
    result_.findings.push_back({kind, events_[key.first], key.second, {}, message, amount});
  }

  static constexpr std::size_t kMaxHints = 100;

  const std::vector<std::string>& events_;
  CheckResult& result_;
  std::map<std::string, std::size_t, std::less<>> exact_;
  std::map<std::string, std::vector<std::size_t>> loose_;
  std::map<std::string, std::vector<std::size_t>> plain_;
  std::set<std::string> unknown_;
  std::map<EventAndTid, Cell> cells_;
  std::map<EventAndTid, std::uint64_t> by_process_;
  decltype(Cell::buggy_sums) bug_matches_{};
};

}  // namespace

CheckResult audit_external_rows(Recording& recording, const std::vector<ExternalRow>& external_rows,
                                const Messages& messages) {
  DecodingBugSums sums;
  ReplayRequest request{.keys = Keys{}, .merge = false};
  request.on_record = [&](const Record& record, const SampleAggregator::Outcome& outcome, Bytes) {
    sums.observe(record, outcome);
  };
  Replay(recording, request, messages).run();
  const PerfDataInfo& file_info = recording.file_info();
  if (file_info.stat)
    throw Error(recording.name() + " holds counts, and no samples to compare periods with",
                "give a file of `perf record`");

  std::vector<std::string> names;
  names.reserve(file_info.events.size());
  for (const FileEvent& event : file_info.events) names.push_back(file_info.name_of(event));
  CheckResult result{.subject = fmt::format("{} against {}", count_of(external_rows.size(), "row"),
                                            recording.name())};
  ExternalChecker(names, sums, result).check(external_rows);
  return result;
}

}  // namespace perftally
