// The ledger, differences, scaling and reconciliation.
#include <map>

#include "model/ledger.h"
#include "model/report.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

Thread thread(int serial, int pid, int tid, std::string_view comm) {
  return {ThreadSerial{static_cast<std::uint64_t>(serial)},
          1,
          Pid{pid},
          Tid{tid},
          Comm(comm),
          Comm("boss")};
}

void add(Ledger& ledger, const Thread& who, std::uint64_t count, int cpu = 0) {
  const Tally tally{.count = count};
  ledger.add(who, Cpu{cpu}, {&tally, 1});
}

Report report_of(const Tally& total, const std::vector<Tally>& cells, bool sampled = false) {
  Snapshot snapshot{.totals = {.events = {total}}, .rows = Rows(1), .sampled = sampled};
  for (const Tally& cell : cells) snapshot.rows.cells(snapshot.rows.append({}))[0] = cell;
  return reconcile({.events = {{.name = "e", .column = 0}}}, snapshot);
}

TEST(Ledger, IntervalsHoldExactlyWhatWasAddedInThem) {
  expect_property([](bool by_thread, bool by_comm, bool by_cpu) {
    Ledger ledger({.thread = by_thread, .comm = by_comm, .cpu = by_cpu}, 1);
    Snapshot previous;
    for (int interval = 0; interval < 6; ++interval) {
      std::map<std::tuple<int, std::string, int>, std::uint64_t> expected;
      for (int step = *rc::gen::inRange(0, 8); step > 0; --step) {
        const int tid = *rc::gen::inRange(1, 5);
        const int cpu = *rc::gen::inRange(0, 2);
        const auto comm = *rc::gen::element<std::string>("a", "b");
        const auto count = *rc::gen::inRange<std::uint64_t>(1, 1000);
        add(ledger, thread(tid, 1, tid, comm), count, cpu);
        expected[{by_thread ? tid : 0, by_comm ? comm : "", by_cpu ? cpu : -1}] += count;
      }
      const Snapshot now{.rows = ledger.rows()};
      const Rows rows = subtract(now, previous).rows;
      previous = now;
      if (*rc::gen::arbitrary<bool>()) ledger.forget_idle_rows();

      RC_ASSERT(rows.size() == expected.size());
      for (std::size_t row = 0; row < rows.size(); ++row) {
        const RowLabel& label = rows.label(row);
        const std::string comm(by_comm ? label.comm.view() : "");
        RC_ASSERT(rows.cells(row)[0].count ==
                  expected.at({raw(label.tid), comm, raw(label.cpu_location.cpu)}));
      }
    }
  });
}

TEST(Ledger, ForgetsThreadsThatCountNoMore) {
  Ledger ledger({.thread = true}, 1);
  for (int serial = 1; serial <= 1000; ++serial) {
    add(ledger, thread(serial, 1, 7, "short"), 5);
    ledger.forget_idle_rows();
  }
  EXPECT_EQ(ledger.rows().size(), 1U);
}

TEST(Ledger, AProcessIsNamedByItsLeaderAndAReusedPidIsANewRow) {
  Ledger ledger({.process = true}, 1);
  add(ledger, thread(1, 10, 11, "worker"), 1);
  EXPECT_EQ(ledger.rows().label(0).comm.view(), "boss");
  add(ledger, thread(2, 10, 10, "renamed"), 2);
  add(ledger, thread(1, 10, 11, "worker"), 4);
  EXPECT_EQ(ledger.rows().label(0).comm.view(), "renamed");
  EXPECT_EQ(ledger.rows().cells(0)[0].count, 7U);

  Thread later = thread(3, 10, 10, "other");
  later.process_instance = 2;
  add(ledger, later, 1);
  EXPECT_EQ(ledger.rows().size(), 2U);
}

TEST(Reconcile, WhatNoRowHoldsIsUnattributed) {
  EXPECT_EQ(report_of({100, 5, 5}, {{60}, {30}}).events[0].unattributed, 10U);
}

TEST(Reconcile, RowsAboveTheirTotalAreAnErrorUnlessTheyAreEstimates) {
  EXPECT_TRUE(contains(error_of([] {
                         report_of({80, 5, 5}, {{60}, {30}});
                       }),
                       "more than its total"));
  const Report fitted = report_of({60, 5, 5}, {{60}, {30}}, true);
  EXPECT_EQ(fitted.rows.cells(0)[0].count, 40U);
  EXPECT_EQ(fitted.rows.cells(1)[0].count, 20U);
}

TEST(Reconcile, ATotalThatDecreasesIsAnErrorAndNeverWraps) {
  const Snapshot high{.totals = {.events = {{.count = 9}}}};
  const Snapshot low{.totals = {.events = {{.count = 8}}}};
  EXPECT_TRUE(contains(error_of([&] { subtract(low, high); }), "decreased"));
}

TEST(Scaling, EachCellUsesItsOwnTimes) {
  const Report report = report_of({30, 300, 100}, {{10, 100, 25}, {15, 100, 75}, {0, 100, 0}, {5}});
  const EventResult& event = report.events[0];
  EXPECT_EQ(event.scaled(event.total), 90);
  EXPECT_EQ(event.scaled(*report.cell(0, event)), 40);
  EXPECT_EQ(event.scaled(*report.cell(1, event)), 20);
  EXPECT_EQ(report.cell(2, event), nullptr) << "it never ran";
  EXPECT_EQ(event.scaled(*report.cell(3, event)), 15) << "it has no times of its own";
  EXPECT_EQ(report_of({0, 300, 0}, {}).events[0].status, Status::kNotCounted);
}

TEST(Keys, AreTakenAsTyped) {
  EXPECT_EQ(parse_keys(" Thread, CPU\r\n"), (Keys{.thread = true, .cpu = true}));
  EXPECT_TRUE(contains(error_of([] { parse_keys("thread,colour"); }), "'colour'"));
}

}  // namespace
}  // namespace perftally::test
