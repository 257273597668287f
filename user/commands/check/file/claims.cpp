#include "commands/check/file/claims.h"

#include <fmt/core.h>

#include <set>

#include "base/error.h"
#include "base/strings.h"
#include "model/event_name.h"

namespace perftally {
namespace {

using Cell = Misreadings::Cell;
// A CSV file cannot distinguish events with the same name, so they share the first one's index.
using EventAndTid = std::pair<std::size_t, Tid>;

// Returns "cycles" for "cycles:u", "cycles/inherit/" and "cycles:". A tracepoint keeps its colon.
std::string plain_name(std::string_view name) {
  return lower(parse_event_name(name).base);
}

class ClaimJudge {
 public:
  ClaimJudge(const std::vector<std::string>& events, const Misreadings& sums, Verdict& verdict)
      : events_(events), verdict_(verdict) {
    for (std::size_t event = 0; event < events.size(); ++event) {
      if (!exact_.emplace(events[event], event).second) continue;
      loose_[lower(events[event])].push_back(event);
      plain_[plain_name(events[event])].push_back(event);
    }
    for (const auto& [key, cell] : sums.cells()) {
      const std::size_t event = exact_[events[key.first]];
      Cell& merged = cells_[{event, key.second}];
      merged.pid = cell.pid;
      merged.lives.insert(merged.lives.end(), cell.lives.begin(), cell.lives.end());
      for (std::size_t way = 0; way < cell.wrong.size(); ++way)
        merged.wrong[way] += cell.wrong[way];
      of_process_[{event, leader_of(cell.pid)}] += cell.period();
    }
  }

  void judge(const std::vector<Claim>& claims) {
    std::map<EventAndTid, std::vector<const Claim*>> given;
    for (const Claim& claim : claims)
      if (const auto event = find_event(claim)) given[{*event, claim.tid}].push_back(&claim);
    for (const auto& [key, rows] : given) weigh_evidence(key, rows);
    for (const auto& [key, rows] : given) judge_rows(key, rows);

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
                           cause(key, 0).value_or("")));
    }
    for (const std::size_t event : unnamed)
      verdict_.notes.push_back(
          fmt::format("no row names {}, so it was not compared", events_[event]));
  }

 private:
  std::optional<std::size_t> find_event(const Claim& claim) {
    std::string_view name = claim.event;
    if (!exact_.contains(claim.event) && name.ends_with(':')) name.remove_suffix(1);
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    const auto loose = loose_.find(lower(name));
    const auto plain = plain_.find(lower(name));
    std::vector<std::string> candidates;
    if (loose != loose_.end() || plain != plain_.end()) {
      const std::vector<std::size_t>& matches = (loose != loose_.end() ? loose : plain)->second;
      if (matches.size() == 1) return matches.front();
      for (const std::size_t event : matches) candidates.push_back(events_[event]);
      throw Error(
          fmt::format("'{}' in row {} could be {}", name, claim.row, join(candidates, " or ")),
          "write the event's whole name");
    }
    if (!unknown_.insert(claim.event).second) return std::nullopt;
    const std::string hint = unknown_.size() < kMostHints ? suggest(name, events_) : "";
    verdict_.findings.push_back(
        {"unknown-event",
         claim.event,
         {},
         {},
         fmt::format("row {} is the first to name this event, which the file does not have{}{}",
                     claim.row, hint.empty() ? "" : "; ", hint)});
    return std::nullopt;
  }

  static std::uint64_t sum_of(const std::vector<const Claim*>& rows) {
    std::uint64_t sum = 0;
    for (const Claim* claim : rows) sum += claim->period;
    return sum;
  }

  // A bug that explains many rows is likelier than one that matches a single row by chance.
  void weigh_evidence(const EventAndTid& key, const std::vector<const Claim*>& rows) {
    const auto cell = cells_.find(key);
    if (cell == cells_.end()) return;
    for (std::size_t way = 0; way < fits_.size(); ++way)
      if (cell->second.wrong[way] == sum_of(rows)) ++fits_[way];
  }

  std::optional<std::string> cause(const EventAndTid& key, std::uint64_t claimed) const {
    const auto cell = cells_.find(key);
    std::optional<std::size_t> best;
    const bool has_values = cell != cells_.end() && cell->second.as(Misreading::kRunningTotals) > 0;
    for (std::size_t way = 0; cell != cells_.end() && way < fits_.size(); ++way) {
      const bool applies = has_values || static_cast<Misreading>(way) == Misreading::kSampleCount;
      if (applies && cell->second.wrong[way] == claimed && fits_[way] > (best ? fits_[*best] : 0))
        best = way;
    }
    if (best) return fmt::format("; the tool likely {}", describe(static_cast<Misreading>(*best)));
    const auto process = of_process_.find(key);
    if (process != of_process_.end() && process->second == claimed)
      return "; the tool likely adds up by pid, and not by tid";
    return std::nullopt;
  }

  // A single row may cover all threads that had a tid. But if the tool gives one row for each
  // thread, each row must be correct.
  static bool splits_rightly(const Cell& cell, const std::vector<const Claim*>& rows) {
    std::multiset<std::uint64_t> claimed;
    std::multiset<std::uint64_t> right;
    for (const Claim* claim : rows) claimed.insert(claim->period);
    for (const Misreadings::Life& life : cell.lives) right.insert(life.period);
    return claimed.size() != right.size() || claimed == right;
  }

  void judge_rows(const EventAndTid& key, const std::vector<const Claim*>& rows) {
    const auto cell = cells_.find(key);
    const std::uint64_t right = cell != cells_.end() ? cell->second.period() : 0;
    const std::uint64_t claimed = sum_of(rows);
    const Claim& first = *rows.front();
    const std::string subject =
        rows.size() == 1 ? fmt::format("row {} gives", first.row)
                         : fmt::format("row {} and {} more give", first.row, rows.size() - 1);
    if (claimed == right) {
      if (cell != cells_.end() && !splits_rightly(cell->second, rows))
        report(
            "wrong-row", key, std::nullopt,
            subject + " the right sum, but split it wrongly among the threads that had this tid");
      return;
    }
    const bool negative = first.is_negative && static_cast<std::int64_t>(claimed) < 0;
    report(cell == cells_.end() ? "extra-row" : "wrong-row", key,
           negative ? right - claimed : distance(claimed, right),
           fmt::format("{} {}{}, but the file has {}{}", subject, negative ? "-" : "",
                       grouped(negative ? -claimed : claimed),
                       cell == cells_.end() ? "no sample of it" : grouped(right),
                       cause(key, claimed).value_or("; no usual mistake gives that")));
  }

  void report(const char* kind, const EventAndTid& key, std::optional<std::uint64_t> amount,
              const std::string& message) {
    verdict_.findings.push_back({kind, events_[key.first], key.second, {}, message, amount});
  }

  static constexpr std::size_t kMostHints = 100;

  const std::vector<std::string>& events_;
  Verdict& verdict_;
  std::map<std::string, std::size_t, std::less<>> exact_;
  std::map<std::string, std::vector<std::size_t>> loose_;
  std::map<std::string, std::vector<std::size_t>> plain_;
  std::set<std::string> unknown_;
  std::map<EventAndTid, Cell> cells_;
  std::map<EventAndTid, std::uint64_t> of_process_;
  decltype(Cell::wrong) fits_{};
};

}  // namespace

void judge_claims(const std::vector<Claim>& claims, const std::vector<std::string>& events,
                  const Misreadings& sums, Verdict& verdict) {
  ClaimJudge(events, sums, verdict).judge(claims);
}

}  // namespace perftally
