// Tests the intervals of a stream, over a ledger that the test fills.
#include "session/interval_stream.h"

#include <gtest/gtest.h>

#include "model/ledger.h"

namespace perftally::test {
namespace {

class Intervals : public testing::Test, public SnapshotSource {
 protected:
  Intervals() { ledger.keep_stacks(100); }

  // Each snapshot is 10 ns later, and numbers its locations from 0, as the symbolizer does.
  Snapshot snapshot() override {
    return {.elapsed_ns = now_ns += 10,
            .totals = {{total}},
            .rows = ledger.rows(),
            .profile = ledger.take_profile(std::exchange(code, {}), true)};
  }
  void forget_idle_rows(std::span<const RowId> kept) override { ledger.forget_idle_rows(kept); }

  // The functions are innermost first. All have the same offset, as JIT code may.
  void sample(int tid, std::uint64_t count, const std::vector<std::string>& functions = {"main"}) {
    const Thread thread{.serial = static_cast<ThreadSerial>(tid), .pid = Pid{1}, .tid = Tid{tid}};
    const ModuleId module = code.add_module({.path = "/bin/job"});
    std::vector<LocationId> locations;
    locations.reserve(functions.size());
    for (const std::string& name : functions)
      locations.push_back(code.append_location({module, 8, {{code.add_function({name, module})}}}));
    ledger.add_cell(thread, kAnyCpu, 0, {.count = count});
    ledger.add_stack(thread, kAnyCpu, {}, locations, std::array{StackDelta{0, count, 1}});
    total.count += count;
  }

  // Maps the innermost function of each stack to its location and its count.
  using Leaves = std::map<std::string, std::pair<LocationId, std::uint64_t>>;
  static Leaves leaves_of(const Interval& interval) {
    const Profile& profile = *interval.delta.profile;
    Leaves leaves;
    for (const StackCell& cell : profile.cells) {
      const LocationId id = profile.stacks[cell.key.stack].location;
      leaves[profile.code.label_of(profile.code[id].frames.at(0))] = {id, cell.count};
    }
    return leaves;
  }

  Ledger ledger{{.thread = true}, 1};
  LocationTable code;
  Tally total;
  std::uint64_t now_ns = 0;
};

TEST_F(Intervals, FollowEachOtherAndHoldOnlyWhatChanged) {
  IntervalStream stream(*this);
  sample(1, 5);
  sample(2, 7);
  EXPECT_EQ(stream.next().delta.totals.events.at(0).count, 12U);
  sample(2, 3);
  const Interval second = stream.next();
  EXPECT_EQ(std::tuple(second.start_ns, second.end_ns, second.delta.elapsed_ns),
            std::tuple(10U, 20U, 10U));
  ASSERT_EQ(second.delta.rows.size(), 1U);
  EXPECT_EQ(second.delta.rows.cells(0)[0].count, 3U);
  EXPECT_EQ(stream.totals().events.at(0).count, 15U);

  // This thread's row has been forgotten, and starts again.
  sample(1, 4);
  const Interval last = stream.last(snapshot());
  EXPECT_EQ(std::tuple(last.start_ns, last.end_ns), std::tuple(20U, 30U));
  EXPECT_EQ(last.delta.rows.sums().at(0).count, 4U);
  EXPECT_EQ(last.delta.totals.events.at(0).count, 4U);
}

TEST_F(Intervals, ForgetIdleRowsUnlessTheyAreKept) {
  sample(1, 5);
  sample(2, 7);
  IntervalStream keeping(*this, IntervalStream::IdleRows::kKeep);
  for (int i = 0; i < 3; ++i) keeping.next();
  ASSERT_EQ(ledger.rows().size(), 2U);

  const std::array kept{ledger.rows().label(1).id};
  IntervalStream forgetting(*this);
  for (int i = 0; i < 3; ++i) forgetting.next(kept);
  ASSERT_EQ(ledger.rows().size(), 1U);
  EXPECT_EQ(ledger.rows().label(0).id, kept[0]);
}

TEST_F(Intervals, ShareLocationIdsUntilTheyAreReset) {
  IntervalStream stream(*this);
  sample(1, 5, {"red", "main"});
  const Interval first = stream.next();
  sample(1, 1, {"tan", "main"});
  sample(1, 2, {"red", "main"});
  sample(1, 4, {"red", "main"});
  const Interval second = stream.next();

  const LocationId red = leaves_of(first).at("red").first;
  EXPECT_EQ(leaves_of(second), (Leaves{{"red", {red, 6}}, {"tan", {LocationId{2}, 1}}}));
  EXPECT_EQ(second.delta.profile->code.locations().size(), 3U);

  stream.reset_locations();
  sample(1, 9, {"tan"});
  const Interval third = stream.next();
  EXPECT_EQ(leaves_of(third), (Leaves{{"tan", {LocationId{0}, 9}}}));
  EXPECT_EQ(third.delta.profile->code.locations().size(), 1U);
  EXPECT_EQ(leaves_of(first), (Leaves{{"red", {red, 5}}}));
}

}  // namespace
}  // namespace perftally::test
