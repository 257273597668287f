// Live `check`: it agrees with the workloads' own counts, and disagrees once a side is broken.
#include <sys/stat.h>

#include <csignal>

#include "base/strings.h"
#include "support/in_process_check.h"
#include "support/run_check.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

class Checking : public KernelTest {};
class EachChecking : public KernelTest, public testing::WithParamInterface<const char*> {
 protected:
  std::string forced_engine() const override { return GetParam(); }
  static Words options(const Words& more = {}) {
    return Words{"--engine", GetParam(), "-e", kGroup} + more;
  }
};
INSTANTIATE_TEST_SUITE_P(, EachChecking, testing::Values("inherit", "percpu"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(EachChecking, AgreesOnTheStandardWorkloads) {
  for (const Words& job : standard_workloads()) {
    SCOPED_TRACE(job[1]);
    const CheckRun run = check(options(), job);
    EXPECT_TRUE(agrees(run));
    EXPECT_EQ(run.json.engine, GetParam());
    expect_faults_match_rusage(run);
  }
}

TEST_P(EachChecking, AgreesWhileThreadsComeAndGoAtBothEnds) {
  const Process busy(churn(1'000'000, 3));
  EXPECT_TRUE(agrees(check(options({"--timeout", "200", "-p", std::to_string(busy.pid())}))));
  EXPECT_TRUE(agrees(check(options({"--timeout", "200"}), churn(1'000'000, 3))));
}

TEST_P(EachChecking, FullMapsAreNoDisagreement) {
  EXPECT_TRUE(agrees(check(options({"--max-threads", "16"}), workload({"crowd", "64", "100"}))));
}

TEST_P(EachChecking, AThreadThatIsLeftOutStaysOutWhenItTakesTheLeadersTid) {
  const CheckRun run = check(options({"-i"}), workload({"exec-from-thread", "3000", "2000"}));
  EXPECT_TRUE(agrees(run));
  EXPECT_LT(run.json.totals.at("page-faults").bpf, 1000);
}

TEST_F(Checking, ASetuidProgramIsAKnownCause) {
  const TempDir folder;
  if (!exec_can_gain_privileges(folder.path())) GTEST_SKIP() << "the setuid bit is ignored here";
  ASSERT_EQ(test::run({"install", "-m", "4755", "-o", "65534", kWorkload, folder / "other"}).status,
            0);
  const CheckRun run =
      check({"--engine", "percpu", "-e", "page-faults"}, {"env", folder / "other", "fork", "500"});
  EXPECT_TRUE(agrees(run));
  EXPECT_GT(run.json.only("setuid").amount, 500);
}

TEST_F(Checking, RefusesTwoOutputsInOnePlaceAndTakesAnEventThatCountsNothing) {
  const TempDir folder;
  const Outcome outcome =
      run({kPerftally, "check", "--save", folder / "a", "-o", folder / "./a", "true"});
  EXPECT_TRUE(contains(outcome.err, "one place"));
  EXPECT_TRUE(agrees(check({"-e", "dummy,cpu-clock"}, {"true"})));
}

TEST_F(Checking, CountsAfterTheLastSampleAreAKnownCause) {
  const CheckRun run =
      check({"-e", "page-faults", "-c", "1000"}, workload({"reuse", "2500", "400"}));
  const ComparisonJson& total = run.json.totals.at("page-faults");
  EXPECT_GT(total.read, 2900);
  EXPECT_EQ(total.decoded, 1000 * total.ring_samples);
  EXPECT_LE(total.decoded, 2000);
  EXPECT_EQ(run.json.only("tail").amount, total.read - total.decoded);
  EXPECT_TRUE(run.json.only("tail").explained);
}

TEST_F(Checking, AFrequencyKeepsItsPeriodsBesideAFixedPeriod) {
  const CheckRun run =
      check({"-e", "{cpu-clock,page-faults/period=100/}"}, workload({"fork", "10000"}));
  EXPECT_TRUE(agrees(run));
  const ComparisonJson& clock = run.json.totals.at("cpu-clock");
  const ComparisonJson& faults = run.json.totals.at("page-faults/period=100/");
  EXPECT_GT(clock.ring_samples, 0);
  EXPECT_EQ(clock.decoded, clock.ring_samples * (1'000'000'000 / 999));
  EXPECT_EQ(faults.decoded, faults.ring_samples * 100);
  EXPECT_GE(faults.ring_samples, 98);
}

TEST_F(Checking, AgreesOnWholeCpus) {
  const CheckRun run = check({"-a", "-e", kGroup}, workload({"spinners", "50"}));
  EXPECT_TRUE(agrees(run));
  EXPECT_GT(run.json.totals.at("cpu-clock").ring_samples, 40);
}

// The command stops perftally, overfills the ring buffers, and then resumes perftally.
TEST_F(Checking, RingLossIsCountedAndNamed) {
  const std::string job = std::string(kWorkload) + " fork 60000";
  const CheckRun run =
      check({"-e", "page-faults", "-c", "1"},
            {"taskset", "-c", "0", "sh", "-c", "kill -STOP $PPID; " + job + "; kill -CONT $PPID"});
  const ComparisonJson& total = run.json.totals.at("page-faults");
  EXPECT_TRUE(agrees(run));
  EXPECT_GT(total.bpf_samples, total.ring_samples + 1000);
  EXPECT_GE(run.json.only("ring-loss").amount, total.bpf_samples - total.ring_samples);
}

TEST_F(Checking, GivesTheCommandsStatusAndAResultOnASignal) {
  EXPECT_EQ(check({}, {"sh", "-c", "exit 7"}).outcome.status, 7);
  const CheckRun ended = check({}, {"sh", "-c", "kill -TERM $PPID; exec sleep 30"});
  EXPECT_TRUE(agrees(ended));
  EXPECT_EQ(ended.outcome.status, 128 + SIGTERM);
}

TEST_F(Checking, PerfGivesTheSameSumsOfASavedFile) {
  const TempDir folder;
  const std::string events = "{cpu-clock,page-faults,sched:sched_process_exec}:S,cs/period=1/";
  for (const Words& job :
       {workload({"reuse", "2000", "400", "1000"}), workload({"spinners", "10", "20", "5"})}) {
    const CheckRun run =
        check({"-e", events, "--save", folder / "flat", "--save-raw", folder / "raw"}, job);
    std::map<std::pair<std::string, int>, std::int64_t> decoded;
    for (const ComparisonJson& line : run.json.rows)
      if (line.decoded > 0) decoded[{line.event, line.tid}] += line.decoded;

    EXPECT_FALSE(check({"--input", folder / "raw"}).json.has("inherited-on-cpus"));
    const Sums perfs = perf_script_sums(folder / "flat");
    EXPECT_GE(perfs.size(), 4U);
    EXPECT_EQ(perfs.size(), decoded.size());
    for (const auto& [key, sum] : perfs) EXPECT_EQ(sum.period, decoded[key]) << key.first;
    for (const char* file : {"flat", "raw"})
      EXPECT_EQ(sums_of(result_of(report_path(folder / file))), perfs) << file;
  }
  struct stat file {};
  ASSERT_EQ(stat((folder / "flat").c_str(), &file), 0);
  EXPECT_EQ(file.st_mode & (S_IRWXG | S_IRWXO), 0U);
  EXPECT_FALSE(result_of(report_path(folder / "flat", {"--by", "die,node"})).rows.empty());
}

// No PMU is needed for this: the records are made up.
TEST(Saving, PerfReadsTheWeightsOfASavedFile) {
  PerfFile file;
  file.event("loads",
             sampling_attr(kPlainSample | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
                           PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC),
             {1});
  file.sample({.at = {7, 8, 1, 0, 1}, .period = 160, .weight = 0x0005'0021'0000'012c});
  TempFile records;
  records.append(file.bytes());
  const TempFile flat = convert_to_periods(records, true);
  std::string bytes(flat.size(), '\0');
  flat.read(0, std::as_writable_bytes(std::span(bytes)));

  const TempDir folder;
  const Outcome script =
      run({"perf", "script", "-i", folder.write("flat", bytes), "-F", "tid,period,weight,ins_lat"});
  EXPECT_EQ(split(script.out, kBlanks), (std::vector<std::string_view>{"8", "160", "300", "33"}))
      << script.err;
}

class Injection : public KernelTest {
 protected:
  static bool has_kind(const std::vector<Finding>& findings, const std::string& kind) {
    return std::any_of(findings.begin(), findings.end(),
                       [&](const Finding& finding) { return finding.kind == kind; });
  }
};

TEST_F(Injection, DeltasKeyedByIdAloneDisagree) {
  if (!kernel_inherits_sample_read())
    GTEST_SKIP() << "this kernel puts no values into inherited samples";
  InProcessCheck run(kGroup, Words{"taskset", "-c", "0"} + workload({"spinners", "20", "20"}));
  EXPECT_TRUE(run.disagreements().empty());
  run.edit_recorded_attrs([](perf_event_attr& attr) { attr.inherit = false; });
  const std::vector<Finding> findings = run.disagreements();
  ASSERT_TRUE(has_kind(findings, "periods"));
  EXPECT_TRUE(findings.front().tid);
}

TEST_F(Injection, CountsInAnotherThreadsRowDisagree) {
  const InProcessCheck clean(kGroup, workload({"reuse", "2000", "1000"}));
  EXPECT_TRUE(clean.disagreements().empty());
  const std::vector<std::uint32_t> order = clean.bpf.ranking();
  // The top-ranked row may be the main thread's, which must receive the moved counts.
  const std::uint32_t most_faults = std::ranges::max(
      order, {}, [&](std::uint32_t row) { return clean.bpf.rows.cells(row)[1].count; });
  const auto disagree_after = [&](std::size_t event, std::uint64_t Tally::*field,
                                  std::uint64_t moved) {
    Report bpf = clean.bpf;
    bpf.rows.cells(most_faults)[event].*field -= moved;
    for (const std::uint32_t row : order)
      if (bpf.rows.label(row).comm.view() == "workload")
        bpf.rows.cells(row)[event].*field += std::exchange(moved, 0);
    return cross_check(bpf, clean.capture).disagreements();
  };
  EXPECT_GE(disagree_after(1, &Tally::count, 1500), 1U)
      << "more page faults than came after its last sample";
  if (kernel_writes_read_records()) {
    EXPECT_GE(disagree_after(1, &Tally::count, 3), 2U) << "three page faults";
  }
  EXPECT_GE(disagree_after(0, &Tally::samples, 1), 2U) << "one sample";
}

}  // namespace
}  // namespace perftally::test
