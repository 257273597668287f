// `report` on files of `perf stat record` in which several readings stand for one count.
#include "support/fake/sysfs.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

constexpr std::uint32_t kPackagePmu = 20;
constexpr std::uint64_t kSystemWideTid = ~0ULL;

Bytes& add_cpu_list(Bytes& bytes, const std::vector<std::uint64_t>& cpus) {
  bytes.u16(0).u16(cpus.size());
  for (const std::uint64_t cpu : cpus) bytes.u16(cpu);
  return bytes.align();
}

void describe_stat_run(PerfFile& file, std::uint64_t tid, const std::vector<std::uint64_t>& cpus) {
  file.feature(feature_bit::kStat, file.body());
  file.record(record_type::kThreadMap, file.body().u64(1).u64(tid).u64(0).u64(0));
  Bytes map = file.body();
  file.record(record_type::kCpuMap, add_cpu_list(map, cpus));
  file.record(record_type::kStatConfig, file.body().u64(1).u64(0).u64(1));
}

void add_stat_reading(PerfFile& file, std::uint64_t id, std::uint64_t cpu, std::uint64_t count,
                      std::uint64_t running_ns = 1000) {
  Bytes reading = file.body().u64(id).u32(cpu).u32(0);
  file.record(record_type::kStat, reading.u64(count).u64(1000).u64(running_ns));
}

struct PackageRun {
  std::string name = "meter/ticks/";
  // The CPUs that perf opened the event on. In four_dies(), CPUs n and n + 4 share a die and a
  // core.
  std::vector<std::uint64_t> cpus{0, 1, 2, 3, 4, 5, 6, 7};
  std::vector<std::uint64_t> cpumask;
  bool has_topology = true;
  std::uint64_t idle_cpu = kSystemWideTid;
};

// Each CPU reads 100.
PerfFile package_file(const PackageRun& run) {
  PerfFile file;
  std::vector<std::uint64_t> ids = run.cpus;
  for (std::uint64_t& id : ids) id += 100;
  file.event(run.name, {.type = kPackagePmu, .sample_type = PERF_SAMPLE_IDENTIFIER}, ids);
  if (run.has_topology) file.machine(four_dies());
  describe_stat_run(file, kSystemWideTid, run.cpus);
  Bytes update = file.body().u64(3).u64(ids.front());
  if (!run.cpumask.empty())
    file.record(record_type::kEventUpdate, add_cpu_list(update, run.cpumask));
  for (const std::uint64_t cpu : run.cpus)
    add_stat_reading(file, 100 + cpu, cpu, cpu == run.idle_cpu ? 0 : 100,
                     cpu == run.idle_cpu ? 0 : 1000);
  file.record(record_type::kStatRound, file.body().u64(1).u64(1000));
  return file;
}

double scaled_total(const PackageRun& run) {
  const FakeSysfs sysfs;
  sysfs.add_pmu("meter", {"type=20", "events/energy=event=1", "events/energy.per-pkg=1",
                          "events/ticks=event=2"});
  const TempDir folder;
  const std::string path = folder.write("data", package_file(run).bytes());
  const Words command{kPerftally, "report", path, "--format", "json"};
  return result_of(test::run(sysfs.launcher() + command)).events.at(run.name).scaled;
}

TEST(ReportStatCounters, CpusThatShareAnUncoreCounterCountOnce) {
  EXPECT_EQ(scaled_total({.cpumask = {0, 1, 2, 3}}), 400);
  EXPECT_EQ(scaled_total({.cpumask = {0, 1}}), 200);
  EXPECT_EQ(scaled_total({.cpus = {0, 2}, .cpumask = {0, 1}}), 100);
  EXPECT_EQ(scaled_total({.cpus = {2, 3, 6}, .cpumask = {0, 1}}), 200);
  EXPECT_EQ(scaled_total({.cpumask = {0}, .has_topology = false}), 100);
}

TEST(ReportStatCounters, APerPackageEventCountsOnceForEachDie) {
  EXPECT_EQ(scaled_total({.name = "meter/energy/"}), 400);
  EXPECT_EQ(scaled_total({.name = "energy"}), 400);
  EXPECT_EQ(scaled_total({.name = "meter/energy/", .idle_cpu = 0}), 400);
  EXPECT_EQ(scaled_total({.name = "power/energy-pkg/"}), 400);
  EXPECT_EQ(scaled_total({.name = "meter/ticks/"}), 800);
}

TEST(ReportStatCounters, AFileThatDoesNotSayWhichCpusShareACounterIsRefused) {
  const Outcome outcome =
      report_bytes(package_file({.cpumask = {0, 1}, .has_topology = false}).bytes());
  EXPECT_EQ(outcome.status, 125);
  EXPECT_TRUE(contains(outcome.err, "with -a in place of -C"));
}

// The thread spends a quarter of its time on small cores, and has a counter for `running_ns`.
PerfFile hybrid_thread_file(std::uint64_t running_ns) {
  PerfFile file;
  file.event("cpu_atom/cycles/", {.config = 10ULL << 32, .sample_type = PERF_SAMPLE_IDENTIFIER},
             {1});
  file.event("cpu_core/cycles/", {.config = 4ULL << 32, .sample_type = PERF_SAMPLE_IDENTIFIER},
             {2});
  describe_stat_run(file, 7, {0xffff});
  add_stat_reading(file, 1, 0xffffffff, 100, running_ns / 4);
  add_stat_reading(file, 2, 0xffffffff, 600, running_ns * 3 / 4);
  file.record(record_type::kStatRound, file.body().u64(1).u64(1000));
  return file;
}

TEST(ReportStatCounters, TimeOnTheOtherCoreTypeIsNoMultiplexing) {
  EXPECT_EQ(report(hybrid_thread_file(1000)).events.at("cycles").scaled, 700);
  EXPECT_EQ(report(hybrid_thread_file(200)).events.at("cycles").scaled, 3500);
  EXPECT_EQ(report(hybrid_thread_file(1000), {"--no-merge"}).events.at("cpu_atom/cycles/").scaled,
            100);
}

}  // namespace
}  // namespace perftally::test
