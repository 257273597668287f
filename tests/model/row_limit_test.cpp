// A ledger with a limit on its rows.
#include "model/ledger.h"
#include "support/property.h"

namespace perftally::test {
namespace {

Thread thread_in_cgroup(int serial, int name, int cgroup) {
  return {.serial = ThreadSerial{static_cast<std::uint64_t>(serial)},
          .pid = Pid{serial},
          .tid = Tid{serial},
          .comm = Comm("name-" + std::to_string(name)),
          .cgroup = CgroupPath("/" + std::to_string(cgroup))};
}

TEST(RowLimit, RowsStayWithinItAndEachIntervalLosesNoCount) {
  expect_property([] {
    const Keys keys{.thread = *rc::gen::arbitrary<bool>(),
                    .comm = *rc::gen::arbitrary<bool>(),
                    .cgroup = *rc::gen::arbitrary<bool>()};
    const auto limit = *rc::gen::inRange<std::size_t>(1, 12);
    Ledger ledger(keys, 1);
    ledger.limit_rows(limit);
    Snapshot previous;
    for (int interval = 0; interval < 4; ++interval) {
      std::uint64_t added = 0;
      for (int left = *rc::gen::inRange(0, 30); left > 0; --left) {
        const Tally tally{.count = *rc::gen::inRange<std::uint64_t>(1, 100)};
        ledger.add(thread_in_cgroup(*rc::gen::inRange(1, 6), *rc::gen::inRange(0, 9),
                                    *rc::gen::inRange(0, 4)),
                   Cpu{0}, {&tally, 1});
        added += tally.count;
      }
      RC_ASSERT(ledger.rows().size() <= limit + 1);
      const Snapshot now{.rows = ledger.rows()};
      RC_ASSERT(subtract(now, previous).rows.sums()[0].count == added);
      previous = now;
      ledger.forget_idle_rows();
    }
  });
}

TEST(RowLimit, NamesAreMergedBeforeThreadsAndAKeptRowSurvives) {
  Ledger ledger({.thread = true, .comm = true}, 1);
  ledger.limit_rows(4);
  const Tally one{.count = 1};
  const auto add = [&](int serial, int name) {
    ledger.add(thread_in_cgroup(serial, name, 0), Cpu{0}, {&one, 1});
  };
  add(1, 0);
  const std::array kept{ledger.rows().label(0).id};
  for (int idle = 0; idle < 3; ++idle) ledger.forget_idle_rows(kept);
  for (int name = 0; name < 10; ++name) add(2, name);
  for (int serial = 3; serial < 8; ++serial) add(serial, 0);
  add(1, 0);

  std::vector<std::string> rows;
  for (std::size_t row = 0; row < ledger.rows().size(); ++row) {
    const RowLabel& label = ledger.rows().label(row);
    EXPECT_EQ(label.is_overflow, row >= 3);
    rows.push_back(std::to_string(raw(label.tid)) + " " + std::string(label.comm.view()) + " " +
                   std::to_string(ledger.rows().cells(row)[0].count));
  }
  EXPECT_EQ(rows, (std::vector<std::string>{"1 name-0 2", "2 name-0 1", "2 name-1 1", "2 [other] 8",
                                            "0 [other] 5"}));
}

}  // namespace
}  // namespace perftally::test
