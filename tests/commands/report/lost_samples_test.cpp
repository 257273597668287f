// `report` on samples that carry running totals, when some samples between them were lost.
#include "support/profiles.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

// Three samples of a period of 100, at three addresses. The leader counts 1,000 before the second.
Folded stacks_of(const std::string& event, bool with_loss) {
  constexpr std::uint64_t kCode = 0x400000;
  const perf_event_attr leader = sampling_attr(PERF_SAMPLE_IP | PERF_SAMPLE_READ | kPlainSample,
                                               PERF_FORMAT_GROUP | PERF_FORMAT_ID);
  perf_event_attr member = leader;
  member.config = PERF_COUNT_SW_PAGE_FAULTS;
  member.sample_period = 0;
  PerfFile file;
  file.event("cpu-clock", leader, {1});
  file.event("page-faults", member, {2});
  Bytes mapping = file.body().u32(7).u32(7).u64(kCode).u64(0x1000).u64(0).name("/absent/job");
  file.sideband(PERF_RECORD_MMAP, mapping, {7, 7, 1, 0, 1}, PERF_RECORD_MISC_USER);
  const auto sample = [&](std::uint64_t time, std::uint64_t clock, std::uint64_t faults) {
    file.sample({.at = {7, 7, time, 0, 1},
                 .period = 100,
                 .values = {{1, clock}, {2, faults}},
                 .ip = kCode + time});
  };
  sample(0x10, 100, 1);
  if (with_loss) file.lost({7, 7, 0x20, 0, 1}, 9);
  sample(0x20, 1100, 51);
  sample(0x30, 1210, 53);

  const TempDir directory;
  return fold({"report", directory.write("data", file.bytes()), "--event-name", event});
}

TEST(LostSamples, TheirCountsAreUnattributedAndDoNotGoToTheNextStack) {
  const Folded clock = stacks_of("cpu-clock", true);
  EXPECT_EQ(clock.ending({"job+0x20"}), 100);
  EXPECT_EQ(clock.ending({"job+0x30"}), 110);
  EXPECT_EQ(clock.ending({"[unattributed]"}), 900);

  const Folded faults = stacks_of("page-faults", true);
  EXPECT_EQ(faults.ending({"job+0x20"}), 0);
  EXPECT_EQ(faults.ending({"job+0x30"}), 2);
  EXPECT_EQ(faults.ending({"[unattributed]"}), 50);
}

TEST(LostSamples, WithoutThemAStackGetsItsWholeDelta) {
  EXPECT_EQ(stacks_of("cpu-clock", false).ending({"job+0x20"}), 1000);
  EXPECT_EQ(stacks_of("page-faults", false).ending({"job+0x20"}), 50);
}

}  // namespace
}  // namespace perftally::test
