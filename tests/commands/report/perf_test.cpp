// `report` on what this machine's perf records, with perf's own reading as the second opinion.
#include <csignal>

#include "base/strings.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

class RecordedByPerf : public KernelTest {
 protected:
  // The last options save perf a second of work that does not affect the samples.
  static Words perf_record(const Words& options) {
    return Words{"perf", "record"} + options + Words{"-q", "-N", "-B", "--no-bpf-event", "--"};
  }

  static Words job() { return workload({"short", "6", "300", "3"}); }

  // perf is built with or without zstd and --threads.
  static bool refused(const Outcome& outcome) { return contains(outcome.err, "unknown option"); }

  void expect_agreement(const Words& options) const {
    const Outcome recording = run(perf_record(options + Words{"-o", path_}) + job());
    if (refused(recording)) GTEST_SKIP() << recording.err;
    ASSERT_EQ(recording.status, 0) << recording.err;
    const Outcome outcome = report_path(path_);
    EXPECT_FALSE(contains(outcome.err, "skipped") || contains(outcome.err, "cut short"));
    const Result result = result_of(outcome);
    EXPECT_GT(grand_total(result).samples, 100);
    EXPECT_EQ(sums_of(result), perf_script_sums(path_));
  }

  const TempDir folder_;
  const std::string path_ = folder_ / "perf.data";
};

TEST_F(RecordedByPerf, APlainFileGivesPerfsSums) {
  expect_agreement({"-e", "page-faults/period=3/,cpu-clock/freq=10000/", "-g", "-d"});
}

TEST_F(RecordedByPerf, ACompressedFileOfUserStacksGivesPerfsSums) {
  expect_agreement({"-e", "page-faults", "-c", "5", "-z", "--call-graph", "dwarf,512"});
}

TEST_F(RecordedByPerf, ADirectoryGivesPerfsSums) {
  expect_agreement({"-e", "page-faults", "-c", "1", "--threads"});
}

TEST_F(RecordedByPerf, ACompressedDirectoryGivesPerfsSums) {
  expect_agreement({"-e", "page-faults", "-c", "1", "--threads", "-z"});
}

TEST_F(RecordedByPerf, ALivePipeGivesEachThreadsFaults) {
  // The workload's output goes to perf's standard error.
  const Outcome outcome =
      run(Words{"sh", "-c", R"("$@" | "$0" report - --format json)", kPerftally} +
          perf_record({"-e", "page-faults", "-c", "1", "-o", "-"}) + job());
  const Result result = result_of(outcome);
  int threads = 0;
  for (const Truth& thread : parse_truth(outcome.err)) {
    if (thread.role != "short") continue;
    ++threads;
    EXPECT_LE(std::abs(result.row("page-faults", thread.tid).value - thread.end.faults), 2);
  }
  EXPECT_EQ(threads, 6);
}

TEST_F(RecordedByPerf, AStatFileGivesWhatPerfPrinted) {
  for (const Words& target : {Words{}, {"-a", "--per-die"}, {"-a", "-A"}}) {
    const Outcome live = run(Words{"perf", "stat", "-x,", "-e", "page-faults"} + target +
                             Words{"record", "-o", path_, "--"} + job());
    ASSERT_EQ(live.status, 0) << live.err;
    // The count stands before the event's name, since it has no unit.
    std::multiset<std::int64_t> printed;
    for (const std::string_view line : split(live.err, "\n")) {
      const std::size_t end = line.find(",,page-faults");
      if (end != std::string_view::npos)
        printed.insert(std::stoll(std::string(split(line.substr(0, end), ",").back())));
    }
    std::multiset<std::int64_t> reported;
    for (const RowJson& row : result_of(report_path(path_)).rows) reported.insert(row.value);
    EXPECT_EQ(reported, printed) << live.err;
  }
}

TEST_F(RecordedByPerf, AKilledPerfLeavesSamplesAndAWarning) {
  // A small ring is written out often.
  Process perf(perf_record({"-e", "cpu-clock", "-F", "10000", "-m", "2", "-o", path_}) +
               workload({"spinners", "20000"}));
  await("samples in the file", [&] { return read_file(path_).size() > 60'000; });
  kill(-perf.pid(), SIGKILL);
  ASSERT_EQ(perf.wait().status, 128 + SIGKILL);

  const Outcome outcome = report_path(path_);
  EXPECT_TRUE(contains(outcome.err, "cut short"));
  EXPECT_GT(grand_total(result_of(outcome)).samples, 100);
}

}  // namespace
}  // namespace perftally::test
