// Fuzzes the pprof reader, and passes what it accepts through every format.
#include "commands/report/diff_merge.h"
#include "formats/diff/diff.h"
#include "formats/pprof/pprof_reader.h"
#include "fuzz/invariants.h"
#include "fuzz/targets.h"
#include "model/profile/regroup.h"

namespace perftally::test {
namespace {

// Formats are slow, so an input gets one of them at most.
void show_profile(const Report& report, std::size_t choice) {
  const Sink discard = [](std::string_view) {};
  constexpr std::array kFormats{Format::kTable, Format::kJson, Format::kCsv};
  if (choice < kFormats.size()) write_report(report, {.format = kFormats[choice]}, true, discard);
  if (report.events.empty()) return;
  if (choice == 3) write_folded(report, 0, discard);
  if (choice == 4) write_html(report, 0, discard);
  if (choice != 5 && choice != 6) return;
  const Report whole = regroup(report, {});
  require_reconciled(whole);
  const Report both = merge_for_diff(whole, whole);
  if (choice == 5) write_folded_diff(both, 0, discard);
  if (choice == 6) write_diff(regroup(both, {.function = true}), {}, discard);
}

auto counts_of(const Report& report) {
  std::vector<std::uint64_t> totals;
  for (const EventResult& event : report.events)
    totals.insert(totals.end(), {event.total.count, event.unattributed});
  std::vector<std::uint64_t> stacks;
  for (const StackCell& cell : report.profile->cells) stacks.push_back(cell.count);
  std::sort(stacks.begin(), stacks.end());
  return std::pair(totals, stacks);
}

void save_and_reopen(const Report& report) {
  std::string saved;
  write_pprof(report, [&](std::string_view piece) { saved += piece; });
  const Report again = require_no_error("what was read is read again when it is saved", [&] {
    return read_pprof(std::as_bytes(std::span(saved)), {});
  });
  require(counts_of(again) == counts_of(report), "a saved profile has the same counts");
}

}  // namespace

void fuzz_pprof(std::string_view bytes) {
  const auto file = std::as_bytes(std::span(bytes));
  looks_like_pprof(file.first(std::min<std::size_t>(file.size(), 64)));
  const Report report = read_pprof(file, {}, {.lines = bytes.size() % 2 == 0});
  require_reconciled(report);
  if (bytes.size() % 3 == 0) save_and_reopen(report);
  show_profile(report, bytes.size() % 17);
}

}  // namespace perftally::test
