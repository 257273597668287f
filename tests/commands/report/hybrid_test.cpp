// `report` on the recordings of hybrid CPUs, which have an event for each core type.
#include "support/profiles.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

constexpr std::uint64_t kSmallCorePmu = 10, kBigCorePmu = 4;

struct CoreTypeEvent {
  std::string name;
  std::uint64_t pmu = 0;
  int samples = 0;
};

// Each sample counts 1,000.
PerfFile hybrid_file(const std::vector<CoreTypeEvent>& events, const FileVariant& form = {}) {
  PerfFile file(form);
  std::uint64_t id = 0;
  for (const CoreTypeEvent& event : events) {
    perf_event_attr attr = sampling_attr(PERF_SAMPLE_IP | PERF_SAMPLE_ID | kPlainSample);
    const bool is_generic = event.name.find('=') == std::string::npos;
    attr.type =
        static_cast<std::uint32_t>(is_generic ? std::uint64_t{PERF_TYPE_HARDWARE} : event.pmu);
    attr.config = is_generic ? event.pmu << 32 : 0x1cd;
    file.event(event.name, attr, {++id});
  }
  std::uint64_t time = 0;
  for (id = 1; id <= events.size(); ++id)
    for (int sample = 0; sample < events[id - 1].samples; ++sample)
      file.sample({.at = {7, 7, ++time, 0, id}, .period = 1000});
  return file;
}

PerfFile hybrid_cycles(int on_small, int on_big, const FileVariant& form = {}) {
  return hybrid_file(
      {{"cpu_atom/cycles/", kSmallCorePmu, on_small}, {"cpu_core/cycles/", kBigCorePmu, on_big}},
      form);
}

using EventTotals = std::map<std::string, std::int64_t>;

EventTotals event_totals(const PerfFile& file, const Words& options = {}) {
  EventTotals totals;
  for (const auto& [name, event] : report(file, options).events) totals[name] = event.total;
  return totals;
}

std::int64_t folded_sum(const PerfFile& file, const Words& options = {}) {
  const TempDir folder;
  return fold(Words{"report", folder.write("data", file.bytes())} + options).sum();
}

TEST(ReportHybrid, CoreTypesAddUpUnlessTheyAreAskedApart) {
  for (const bool pipe : {false, true}) {
    const PerfFile file = hybrid_cycles(3, 7, {.pipe = pipe});
    EXPECT_EQ(event_totals(file), (EventTotals{{"cycles", 10'000}}));
    EXPECT_EQ(event_totals(file, {"--no-merge"}),
              (EventTotals{{"cpu_atom/cycles/", 3000}, {"cpu_core/cycles/", 7000}}));
    EXPECT_EQ(folded_sum(file), 10'000);
  }
}

TEST(ReportHybrid, TheNameOfOneCoreTypeStillChoosesThatAlone) {
  const PerfFile file = hybrid_cycles(3, 7);
  EXPECT_EQ(folded_sum(file, {"--event-name", "cycles"}), 10'000);
  EXPECT_EQ(folded_sum(file, {"--event-name", "cpu_core/cycles/"}), 7000);
  EXPECT_EQ(folded_sum(file, {"--event-name", "CPU_ATOM"}), 3000);
}

TEST(ReportHybrid, ACoreTypeWithoutSamplesIsNeverTheDefault) {
  const PerfFile file = hybrid_cycles(0, 7);
  EXPECT_EQ(folded_sum(file, {"--no-merge"}), 7000);
  const TempDir folder;
  const std::string table =
      run({kPerftally, "report", folder.write("data", file.bytes()), "--no-merge"}).out;
  EXPECT_TRUE(contains(table, "100.0%"));
  EXPECT_TRUE(contains(table, "7 samples of cpu_core/cycles/"));
}

TEST(ReportHybrid, EachSpellingOfPerfsGivesTheNameThatAUserWouldType) {
  const std::vector<Words> spellings{
      {"cpu_atom/cycles/P", "cpu_core/cycles/P", "cycles:P"},
      {"cpu_atom/cycles:ppp/", "cpu_core/cycles:ppp/", "cycles:ppp"},
      {"cycles [cpu_atom]", "cycles [cpu_core]", "cycles"},
      {"cycles:u", "cycles:u", "cycles:u"},
      {"armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/", "cycles"},
      {"cpu_atom/mem-loads,ldlat=30/P", "cpu_core/mem-loads,ldlat=30/P",
       "cpu/mem-loads,ldlat=30/P"}};
  for (const Words& names : spellings)
    EXPECT_EQ(event_totals(hybrid_file({{names[0], kSmallCorePmu, 1}, {names[1], kBigCorePmu, 2}})),
              (EventTotals{{names[2], 3000}}));
}

TEST(ReportHybrid, OtherEventsModesAndRepeatsStayApart) {
  const PerfFile others = hybrid_file({{"cpu_atom/cycles/u", kSmallCorePmu, 1},
                                       {"cpu_core/cycles/k", kBigCorePmu, 2},
                                       {"cpu_core/slots/", kBigCorePmu, 4}});
  EXPECT_EQ(event_totals(others), event_totals(others, {"--no-merge"}));
  EXPECT_EQ(event_totals(others).size(), 3U);
  EXPECT_EQ(folded_sum(hybrid_file({{"cpu_atom/cycles/", kSmallCorePmu, 1},
                                    {"cpu_core/cycles/", kBigCorePmu, 2},
                                    {"cpu_atom/cycles/", kSmallCorePmu, 4},
                                    {"cpu_core/cycles/", kBigCorePmu, 8}})),
            3000);
}

}  // namespace
}  // namespace perftally::test
