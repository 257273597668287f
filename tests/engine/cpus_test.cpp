// Tests counting whole CPUs, with -a and -C.
#include <unistd.h>

#include "support/product.h"

namespace perftally::test {
namespace {

class WholeCpus : public KernelTest {};

std::int64_t online_cpus() {
  return sysconf(_SC_NPROCESSORS_ONLN);
}

TEST_F(WholeCpus, NoValueExceedsWallTimeAndEachIdleTaskKeepsToItsCpu) {
  const Measurement run =
      measure({"record", "-a", "-e", kGroup, "--by", "thread,cpu", "--timeout", "400"}, {});
  const Result& result = run.result();
  EXPECT_EQ(result.engine, "percpu");
  EXPECT_LE(result.events.at("cpu-clock").total, result.duration_ns * online_cpus());
  EXPECT_GE(result.events.at("cpu-clock").total, result.duration_ns * online_cpus() * 9 / 10);
  // Only the time slices of tasks whose switches the kernel does not report have no row.
  EXPECT_LT(result.events.at("cpu-clock").unattributed, result.duration_ns / 2);

  std::map<int, std::int64_t> per_cpu;
  for (const RowJson& row : result.rows_of("cpu-clock")) {
    per_cpu[row.cpu] += row.value;
    if (row.comm.starts_with("swapper/")) {
      EXPECT_EQ(row.comm, "swapper/" + std::to_string(row.cpu));
      EXPECT_EQ(row.tid, 0);
    }
  }
  EXPECT_EQ(static_cast<std::int64_t>(per_cpu.size()), online_cpus());
  for (const auto& [cpu, time] : per_cpu) EXPECT_LE(time, result.duration_ns);
}

TEST_F(WholeCpus, AnIdleCpuIsNotReportedAsThrottled) {
  EXPECT_EQ(measure({"record", "-a", "-F", "4000", "--timeout", "1500"}, {}).result().lost(), 0);
}

TEST_F(WholeCpus, EveryThreadOfACommandIsAmongTheRows) {
  const Measurement run = measure({"stat", "-a", "--per-thread", "-e", kGroup}, workload({"mix"}));
  ASSERT_EQ(run.truth.size(), 5U);
  for (const Truth& truth : run.truth) {
    EXPECT_EQ(run.result().row("page-faults", truth.tid).value, truth.end.faults) << truth.role;
    EXPECT_GE(run.result().row("context-switches", truth.tid).value, truth.end.switches);
  }
  EXPECT_EQ(run.result().lost(), 0);
}

// A thread is switched in as often as out, so only a rename shows which of the two is counted.
TEST_F(WholeCpus, ASwitchCountsForTheNameThatLeaves) {
  const Measurement run =
      measure({"stat", "-a", "--by", "comm", "-e", "context-switches,sched:sched_switch"},
              workload({"names", "its-last-name", "1"}));
  const auto count = [&](const char* event) {
    return run.result().rows_named(event, "its-last-name").at(0).value;
  };
  EXPECT_GE(count("context-switches"), 1);
  EXPECT_EQ(count("context-switches"), count("sched:sched_switch"));
}

TEST_F(WholeCpus, AListOfCpusLeavesOutTheOthers) {
  if (online_cpus() < 2) GTEST_SKIP() << "needs two CPUs";
  const Measurement run = measure({"record", "-C", "1", "-e", kGroup, "--by", "thread,cpu"},
                                  Words{"taskset", "-c", "0,1"} + workload({"two-cpus", "1000"}));
  EXPECT_NEAR(static_cast<double>(run.result().row("page-faults", run.thread("mover").tid).value),
              2005, 5);
  for (const RowJson& row : run.result().rows) EXPECT_EQ(row.cpu, 1);
}

TEST_F(WholeCpus, EachIntervalHoldsEachCpusWallTime) {
  for (const char* engine : {"user", "percpu"}) {
    const Measurement run = measure({"stat", "-a", "--engine", engine, "--by", "cpu", "-e",
                                     "cpu-clock", "-I", "100", "--interval-count", "4"},
                                    {});
    ASSERT_EQ(run.results.size(), 4U);
    std::map<int, std::int64_t> per_cpu;
    std::int64_t wall = 0;
    for (const Result& interval : run.results) {
      wall += interval.duration_ns;
      EXPECT_EQ(static_cast<std::int64_t>(interval.rows.size()), online_cpus());
      for (const RowJson& row : interval.rows) per_cpu[row.cpu] += row.value;
    }
    EXPECT_GE(wall, 400'000'000);
    for (const auto& [cpu, time] : per_cpu) {
      EXPECT_LE(time, wall) << engine;
      EXPECT_GE(time, wall * 9 / 10) << engine;
    }
  }
}

TEST_F(WholeCpus, TheUserEngineSaysThatItsThreadRowsAreEstimates) {
  const Measurement run = measure({"record", "-a", "--engine", "user", "-e", "cpu-clock"},
                                  workload({"ratio", "pinned"}));
  const Truth& heavy = run.thread("heavy");
  EXPECT_TRUE(contains(run.outcome.err, "estimates"));
  EXPECT_EQ(run.result().row("cpu-clock", heavy.tid).comm, "heavy");
  EXPECT_GT(run.result().row("cpu-clock", heavy.tid).value, heavy.end.cpu_ns * 8 / 10);
}

}  // namespace
}  // namespace perftally::test
