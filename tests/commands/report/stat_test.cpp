// `report` on the files of `perf stat record`, which hold running totals in place of samples.
#include <bit>

#include "support/run_report.h"

namespace perftally::test {
namespace {

// perf's numbers for its modes of aggregation.
enum class StatMode : std::uint64_t { kPerCpu = 0, kGlobal = 1, kPerSocket = 2, kPerDie = 3 };

// A run on the eight CPUs of four_dies(). Its event is "reads", with the id 100 + n on CPU n.
PerfFile stat_file(StatMode mode, const FileVariant& form = {}, std::uint64_t interval_ms = 0) {
  perf_event_attr attr{.type = PERF_TYPE_RAW, .sample_type = PERF_SAMPLE_IDENTIFIER};
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  PerfFile file(form);
  file.event("reads", attr, {100, 101, 102, 103, 104, 105, 106, 107});
  file.machine(four_dies());
  file.feature(feature_bit::kStat, file.body());
  file.record(record_type::kThreadMap, file.body().u64(1).u64(~0ULL).u64(0).u64(0));
  Bytes cpus = file.body().u16(0).u16(8);
  for (std::uint64_t cpu = 0; cpu < 8; ++cpu) cpus.u16(cpu);
  file.record(record_type::kCpuMap, cpus.align());
  // Three pairs of a tag and a value: the mode, the interval, and whether to scale.
  Bytes config = file.body().u64(3).u64(0).u64(static_cast<std::uint64_t>(mode));
  file.record(record_type::kStatConfig, config.u64(1).u64(interval_ms).u64(2).u64(1));
  return file;
}

// After `rounds` tenths of a second, CPU n has counted 2 to the n in each. CPU 7 had the counter
// for a quarter of the time.
void add_stat_round(PerfFile& file, std::uint64_t rounds, bool is_final) {
  const std::uint64_t ns = rounds * 100'000'000;
  for (std::uint64_t cpu = 0; cpu < 8; ++cpu) {
    Bytes reading = file.body().u64(100 + cpu).u32(cpu).u32(0).u64(rounds << cpu);
    file.record(record_type::kStat, reading.u64(ns).u64(cpu == 7 ? ns / 4 : ns));
  }
  file.record(record_type::kStatRound, file.body().u64(is_final ? 1 : 0).u64(ns));
}

PerfFile finished_stat_file(StatMode mode, const FileVariant& form = {}) {
  PerfFile file = stat_file(mode, form);
  add_stat_round(file, 1, true);
  return file;
}

// By socket and die.
using DieValues = std::map<std::pair<int, int>, std::int64_t>;

DieValues die_values(const Result& result) {
  DieValues values;
  for (const RowJson& row : result.rows) values[{row.place.socket, row.place.die}] = row.value;
  return values;
}

const DieValues kOneRoundByDie{{{0, 0}, 0x11}, {{1, 0}, 0x22}, {{0, 1}, 0x44}, {{1, 1}, 0x88}};

TEST(ReportStat, EachDieOfEachSocketHasItsRow) {
  for (const bool pipe : {false, true})
    for (const bool big_endian : {false, true}) {
      const FileVariant form{pipe, big_endian};
      SCOPED_TRACE(describe(form));
      EXPECT_EQ(die_values(report(finished_stat_file(StatMode::kPerDie, form))), kOneRoundByDie);
    }
}

TEST(ReportStat, PerfsOwnToolEventsAreLeftOut) {
  PerfFile file = stat_file(StatMode::kGlobal);
  file.event("duration_time", {.type = 0xfffffffe, .sample_type = PERF_SAMPLE_IDENTIFIER}, {});
  file.record(record_type::kStat, file.body().u64(0).u64(0).u64(0).u64(0).u64(0));
  add_stat_round(file, 1, true);
  const Result result = report(file);
  EXPECT_EQ(result.events.size(), 1U);
  EXPECT_EQ(result.events.at("reads").total, 0xff);
}

TEST(ReportStat, TheKeysAreThoseOfTheRecordingUnlessOthersAreAskedFor) {
  EXPECT_EQ(report(finished_stat_file(StatMode::kPerCpu)).rows.size(), 8U);
  EXPECT_EQ(die_values(report(finished_stat_file(StatMode::kPerSocket))),
            (DieValues{{{0, -1}, 0x55}, {{1, -1}, 0xaa}}));
  const PerfFile global = finished_stat_file(StatMode::kGlobal);
  EXPECT_EQ(die_values(report(global)), (DieValues{{{-1, -1}, 0xff}}));
  EXPECT_EQ(die_values(report(global, {"--by", "die"})), kOneRoundByDie);
}

TEST(ReportStat, AMultiplexedCounterIsScaledByItsOwnTimes) {
  const Result result = report(finished_stat_file(StatMode::kPerCpu));
  for (const RowJson& row : result.rows)
    EXPECT_EQ(row.scaled, row.cpu == 7 ? 4 << 7 : 1 << row.cpu) << row.cpu;
  const EventJson& event = result.events.at("reads");
  EXPECT_EQ(std::tuple(event.total, event.enabled_ns, event.running_ns),
            std::tuple(0xff, 800'000'000, 725'000'000));
}

TEST(ReportStat, IntervalsAreDeltasAndTheWholeRunIsTheirSum) {
  PerfFile file = stat_file(StatMode::kPerDie, {}, 100);
  for (std::uint64_t round = 1; round <= 3; ++round) add_stat_round(file, round, false);
  const auto intervals = parse_intervals(report_bytes(file.bytes(), {"-I", "100"}).out);
  EXPECT_EQ(intervals.size(), 3U);
  for (const Result& interval : intervals) EXPECT_EQ(die_values(interval), kOneRoundByDie);

  const Result whole = report(file);
  EXPECT_EQ(whole.events.at("reads").total, 3 * 0xff);
  EXPECT_EQ(whole.duration_ns, 300'000'000);
}

TEST(ReportStat, AnEventsUnitAndScaleApplyOnce) {
  for (const bool big_endian : {false, true}) {
    PerfFile file = stat_file(StatMode::kPerDie, {.big_endian = big_endian});
    file.record(record_type::kEventUpdate, file.body().u64(0).u64(100).name("MiB"));
    file.record(record_type::kEventUpdate,
                file.body().u64(1).u64(100).u64(std::bit_cast<std::uint64_t>(0.5)));
    add_stat_round(file, 1, true);
    const Result result = report(file);
    EXPECT_EQ(result.events.at("reads").unit, "MiB");
    EXPECT_EQ(std::pair(result.rows.at(0).value, result.rows.at(0).scaled), std::pair(17L, 8.5));
  }
}

}  // namespace
}  // namespace perftally::test
