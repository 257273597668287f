// Totals that are incomplete or estimates, from the losses of a snapshot to each format.
#include "formats/pprof/gzip.h"
#include "metrics/repeated_runs.h"
#include "support/fake/report_builder.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

const RunInfo kTwoEvents{.events = {{.name = "a", .column = 0}, {.name = "b", .column = 1}}};

Snapshot snapshot_with(const Losses& losses) {
  const Tally counted{.count = 5, .enabled_ns = 1, .running_ns = 1};
  return {.totals = {.events = {counted, counted}, .losses = losses}, .rows = Rows(2)};
}

TEST(IncompleteTotal, IsMarkedInExactlyTheDifferencesThatHoldItsSnapshot) {
  expect_property([](const std::vector<std::pair<bool, bool>>& marks) {
    std::vector<Snapshot> snapshots{snapshot_with({})};
    for (const auto& [first, second] : marks) {
      Losses losses = snapshots.back().totals.losses;
      if (first) losses.mark_incomplete(0, IncompleteCause::kSetuid);
      if (second) losses.mark_incomplete(1, IncompleteCause::kThrottled);
      snapshots.push_back(snapshot_with(losses));
    }
    const std::size_t from = *rc::gen::inRange<std::size_t>(0, snapshots.size());
    const std::size_t to = *rc::gen::inRange(from, snapshots.size());
    std::pair<bool, bool> expected;
    for (std::size_t at = from; at < to; ++at)
      expected = {expected.first || marks[at].first, expected.second || marks[at].second};

    const Report report = reconcile(kTwoEvents, subtract(snapshots[to], snapshots[from]));
    RC_ASSERT((report.events[0].incomplete == IncompleteCause::kSetuid) == expected.first);
    RC_ASSERT((report.events[1].incomplete == IncompleteCause::kThrottled) == expected.second);
    RC_ASSERT((report.losses == Losses{}) == (!expected.first && !expected.second));
  });
}

TEST(IncompleteTotal, OfOneRunMarksTheMean) {
  Losses losses;
  losses.mark_incomplete(1, IncompleteCause::kSetuid);
  RepeatedRuns repeats;
  for (const Losses& of_run : {Losses{}, losses, Losses{}})
    repeats.add(reconcile(kTwoEvents, snapshot_with(of_run)));
  EXPECT_FALSE(repeats.mean().events[0].incomplete);
  EXPECT_EQ(repeats.mean().events[1].incomplete, IncompleteCause::kSetuid);
}

TEST(EstimatedTotal, IsMarkedInEveryFormat) {
  Report report = ReportBuilder({.thread = true}, {"ibs"})
                      .row(thread_label(1, 2, "t"))
                      .add({{"f"}, 7})
                      .finish();
  const std::vector<std::pair<Format, std::string>> marks{{Format::kTable, "~7"},
                                                          {Format::kJson, R"("estimate": true)"},
                                                          {Format::kCsv, ",estimate"},
                                                          {Format::kFolded, "[estimate];t-1/2;f 7"},
                                                          {Format::kHtml, "ibs is an estimate"}};
  for (const bool is_estimate : {false, true}) {
    report.events[0].info.is_estimate = is_estimate;
    for (const auto& mark : marks) {
      const std::string text = collect_output(
          [&](const Sink& sink) { write_report(report, {.format = mark.first}, true, sink); });
      EXPECT_EQ(bool{contains(text, mark.second)}, is_estimate) << mark.second;
    }
  }
}

TEST(EstimatedRows, AreMarkedInEveryFormatThatShowsTasks) {
  Report report =
      ReportBuilder({.thread = true}, {"e"}).row(thread_label(1, 2, "t")).add({{"f"}, 7}).finish();
  const auto written = [&](Format format, Keys keys) {
    const std::string text = collect_output([&](const Sink& sink) {
      write_report(report, {.format = format, .keys = keys}, true, sink);
    });
    return format == Format::kPprof ? gunzip(std::as_bytes(std::span(text)), SIZE_MAX) : text;
  };
  const std::vector<std::pair<Format, std::string>> marks{
      {Format::kTable, "each task's share is estimated from samples: e"},
      {Format::kJson, R"("rows_are_estimates": true)"},
      {Format::kCsv, ",approximate"},
      {Format::kFolded, "[approximate];t-1/2;f 7"},
      {Format::kPprof, "each task's share of e is estimated"},
      {Format::kHtml, "each task's share of e is estimated"}};
  for (const bool are_estimates : {false, true}) {
    report.events[0].info.rows_are_estimates = are_estimates;
    for (const auto& [format, mark] : marks)
      EXPECT_EQ(bool{contains(written(format, report.keys), mark)}, are_estimates) << mark;
  }
  EXPECT_EQ(written(Format::kFolded, {.function = true}), "f 7\n");
}

}  // namespace
}  // namespace perftally::test
