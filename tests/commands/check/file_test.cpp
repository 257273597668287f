// `check --input`, with and without --against, on built files and on real recordings.
#include <fmt/core.h>

#include <filesystem>

#include "support/run_check.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

class FileCheck : public testing::Test {
 protected:
  // One event, whose samples carry its running total.
  static PerfFile running_totals_file(bool inherit) {
    PerfFile file;
    perf_event_attr attr =
        sampling_attr(kPlainSample | PERF_SAMPLE_ID | PERF_SAMPLE_READ, PERF_FORMAT_ID);
    attr.inherit = inherit;
    file.event("ticks:S", attr, {1});
    return file;
  }

  RecordOrigin next(int tid) { return {10, tid, ++time_ * 1'000'000, 0, 1}; }

  void values(PerfFile& file, int tid, const std::vector<std::uint64_t>& counts) {
    for (const std::uint64_t count : counts)
      file.sample({.at = next(tid), .period = 7, .values = {{1, count}}});
  }

  // Tid 11 counts 300 and tid 12 counts 5,000, in alternating samples.
  PerfFile two_threads() {
    PerfFile file = running_totals_file(true);
    for (const std::uint64_t turn : {1U, 2U}) {
      values(file, 11, {150 * turn});
      values(file, 12, {2500 * turn});
    }
    return file;
  }

  // Tid 11 counts 100, and then a second thread with that tid counts 400.
  PerfFile reused() {
    PerfFile file = running_totals_file(true);
    for (const std::uint64_t count : {100U, 400U}) {
      file.fork(next(11), 10, 10);
      values(file, 11, {count});
      file.exit(next(11));
    }
    return file;
  }

  CheckJson audit(const PerfFile& file) const {
    return check({"--input", folder_.write("perf.data", file.bytes())}).json;
  }

  Words against_options(const PerfFile& file, const std::string& csv) const {
    return {"--input", folder_.write("perf.data", file.bytes()), "--against",
            folder_.write("tool.csv", csv)};
  }

  CheckJson against(const PerfFile& file, const std::string& csv) const {
    return check(against_options(file, csv)).json;
  }

  const TempDir folder_;
  std::uint64_t time_ = 0;
};

TEST_F(FileCheck, ACleanRecordingHasNoFinding) {
  const CheckJson json = audit(two_threads());
  EXPECT_TRUE(json.agree);
  EXPECT_TRUE(json.findings.empty());
}

TEST_F(FileCheck, SamplesAtAFrequencyWithoutPeriodsAreNoCounts) {
  PerfFile file;
  perf_event_attr attr = sampling_attr(PERF_SAMPLE_TID);
  attr.freq = true;
  file.event("ticks", attr, {1});
  file.sample({.at = next(11)});
  EXPECT_TRUE(audit(file).has("no-periods"));
  const Outcome outcome = report_bytes(file.bytes());
  EXPECT_TRUE(contains(outcome.err, "not counts"));
  EXPECT_EQ(result_of(outcome).events.at("ticks").unit, "");
}

TEST_F(FileCheck, AReusedTidSaysHowFarPerfIsOff) {
  const FindingJson finding = audit(reused()).only("tid-reuse");
  EXPECT_EQ(std::tuple(finding.event, finding.tid, finding.amount), std::tuple("ticks:S", 11, 100));
  EXPECT_TRUE(contains(finding.message, "one row of 400, which is 100 too little"));
}

TEST_F(FileCheck, ACounterThatDecreasesWithoutAForkRunsBackwards) {
  for (const bool inherit : {false, true}) {
    PerfFile file = running_totals_file(inherit);
    values(file, 11, {100, 500, 200});
    const FindingJson finding = audit(file).only("backwards");
    EXPECT_EQ(finding.tid, 11);
    EXPECT_TRUE(contains(finding.message, "by 300 in all"));
    EXPECT_EQ(finding.amount, inherit ? 500 : 300) << "perf's sum wraps around to 200";
  }
}

TEST_F(FileCheck, AGroupThatWasNotInheritedNamesTheThreadsThatItMissed) {
  PerfFile file = running_totals_file(false);
  values(file, 10, {100});
  EXPECT_TRUE(audit(file).agree);
  file.fork(next(11), 10, 10);
  EXPECT_TRUE(contains(audit(file).only("not-inherited").message, "1 thread (11)"));
  values(file, 0, {200});
  EXPECT_TRUE(audit(file).agree) << "it counts a whole CPU";
}

TEST_F(FileCheck, AWholeCpuThatIsMarkedAsInheritedSaysHowFarPerfIsOff) {
  const auto on_cpu = [&](bool inherit) {
    PerfFile file = running_totals_file(inherit);
    // One entry: the id, its ring buffer, its CPU, and tid -1 for any thread.
    file.record(record_type::kIdIndex, file.body().u64(1).u64(1).u64(0).u64(0).u64(UINT64_MAX));
    values(file, 11, {100});
    values(file, 12, {300});
    values(file, 11, {700});
    return audit(file);
  };
  const FindingJson finding = on_cpu(true).only("inherited-on-cpus");
  EXPECT_EQ(std::tuple(finding.event, finding.amount), std::tuple("ticks:S", 300));
  EXPECT_TRUE(contains(finding.message, "they give 1,000, which is 300 too much"));
  EXPECT_TRUE(on_cpu(false).findings.empty());
}

TEST_F(FileCheck, ARecordingThatEndsWithinARecordIsCutShort) {
  for (const bool pipe : {false, true}) {
    PerfFile file = ticks_file({.pipe = pipe});
    file.sample({.at = next(11)});
    const std::size_t second = file.offset();
    file.sample({.at = next(11)});
    EXPECT_TRUE(audit(file).agree);
    const CheckJson json =
        check({"--input", folder_.write("cut.data", file.bytes().substr(0, second + 12))}).json;
    EXPECT_FALSE(json.agree);
    EXPECT_TRUE(contains(json.only("cut-short").message, "how much is missing"));
  }
}

TEST_F(FileCheck, SamplesThatTheHardwareDroppedAddToPerfsSummaryOfLosses) {
  PerfFile file = ticks_file();
  file.sample({.at = next(11)});
  file.lost(next(11), 10);
  file.sideband(PERF_RECORD_LOST_SAMPLES, file.body().u64(200), next(11));
  // The ring buffer lost 3 more, and no later record arrived to report that.
  file.sideband(PERF_RECORD_LOST_SAMPLES, file.body().u64(13), {.id = 1});
  EXPECT_EQ(audit(file).only("lost-records").amount, 213);
}

TEST_F(FileCheck, LossesAndThrottlingAreQuantified) {
  PerfFile file = ticks_file();
  for (int sample = 0; sample < 30; ++sample) file.sample({.at = next(11)});
  file.lost(next(11), 10);
  for (const std::uint32_t type : {PERF_RECORD_THROTTLE, PERF_RECORD_UNTHROTTLE}) {
    const RecordOrigin at = next(11);
    file.sideband(type, file.body().u64(at.time).u64(1).u64(1), at);
  }
  const CheckJson json = audit(file);
  EXPECT_FALSE(json.agree);
  EXPECT_TRUE(contains(json.only("lost-records").message, "10 records, or 25.0%"));
  EXPECT_TRUE(contains(json.only("throttling").message, "1.000 ms"));
}

TEST_F(FileCheck, CorrectResultsPassInCommonCsvDialects) {
  for (const char* csv : {
           "event,tid,period\nticks:S,11,300\nticks:S,12,5000",
           "\xef\xbb\xbf\r\n Period , TID,Event\r\n\r\n 300 ,11, TICKS:s\r\n5000,12,ticks\r\n",
           "event,tid,period\nticks,11,300\nticks,12,\"5,000\"\n,,\n",
           "event\ttid\tsamples\tperiod\nticks:S:\t11\t2\t300.0\nticks:S:\t12\t2\t5000\n",
           "# mine\nsep=,\nevent,tid,value\nticks,11,3e+02\nticks,12,5000.000\ntotal,,5300\n# end",
           "event;tid;period\rticks;11;100\rticks;11;200\rticks;12;5000\rticks;13;0\r",
       })
    EXPECT_TRUE(against(two_threads(), csv).findings.empty()) << csv;
  for (const char* rows : {"ticks,11,500", "ticks,11,400\nticks,11,100"})
    EXPECT_TRUE(against(reused(), std::string("event,tid,period\n") + rows).agree) << rows;
}

TEST_F(FileCheck, EachWrongRowIsNamedWithItsLikelyCause) {
  const std::vector<std::array<std::string, 3>> tools{
      {"-2050", "7050", "by id alone"},
      {"18446744073709549566", "7050", "by id alone"},
      {"150", "7050", "by id alone, and drops"},
      {"450", "7500", "running totals"},
      {"14", "14", "period field"},
      {"150", "2500", "baseline"},
      {"2", "2", "counts samples"},
      {"301", "4999", "no usual mistake"}};
  for (const auto& [first, second, cause] : tools) {
    const CheckJson json = against(
        two_threads(), fmt::format("event,tid,period\nticks,11,{}\nticks,12,{}", first, second));
    ASSERT_EQ(json.findings.size(), 2U) << cause;
    EXPECT_EQ(json.findings[0].tid, 11);
    EXPECT_TRUE(contains(json.findings[0].message, "row 2 gives"));
    EXPECT_TRUE(contains(json.findings[0].message, cause));
  }
  const std::string header = "event,tid,period\n";
  EXPECT_EQ(against(two_threads(), header + "ticks,11,-2050").only("wrong-row").amount, 2350);
  EXPECT_TRUE(contains(against(reused(), header + "ticks,11,400").only("wrong-row").message,
                       "when a tid is reused"));
  EXPECT_FALSE(against(reused(), header + "ticks,11,250\nticks,11,250").agree);
}

TEST_F(FileCheck, MissingExtraAndUnknownRowsAreFindings) {
  const CheckJson json =
      against(two_threads(), "event,tid,period\nticks,11,300\nticks,10,5300\ntocks,11,1");
  EXPECT_EQ(json.only("missing-row").tid, 12);
  EXPECT_TRUE(contains(json.only("extra-row").message, "by pid"));
  EXPECT_EQ(json.only("unknown-event").event, "tocks");
}

TEST_F(FileCheck, AnUnusableTableIsAnErrorThatNamesTheCause) {
  const std::map<std::string, std::string> causes{
      {"", "empty"},
      {"event,tid,period\n", "no rows"},
      {"event,pid,period\nticks,1,2", "0 columns called tid"},
      {"event,tid,period\ncpu/a,b/,1,2", "double quotes"},
      {"event,tid,period\nticks,11,1.5", "row 2 has '1.5' as its period"},
      {"event;tid;period\nticks;11;5.000", "'5.000'"},
      {"event,tid,period\nticks,11,18446744073709551616", "64 bits"},
      {"event,tid,period\n\"ticks,11,3", "quote"},
      {std::string("e\0v\0", 4), "UTF-16"}};
  for (const auto& [csv, cause] : causes) {
    const Outcome outcome = run(Words{kPerftally, "check"} + against_options(two_threads(), csv));
    EXPECT_EQ(outcome.status, 125) << csv;
    EXPECT_TRUE(contains(outcome.err, cause));
  }
}

TEST_F(FileCheck, NamesStayTextAndAnInputIsNeverReplaced) {
  const Words options = against_options(two_threads(), "event,tid,period\n=\033[2J,11,1");
  EXPECT_TRUE(contains(run(Words{kPerftally, "check"} + options).out, "=\\x1b[2J"));
  EXPECT_FALSE(contains(run(Words{kPerftally, "check", "--format", "csv"} + options).out, ",="));
  for (const auto& [input, cause] :
       {std::pair(options[1], "perf.data format"), std::pair(options[3], "an input")})
    EXPECT_TRUE(contains(run(Words{kPerftally, "check", "-o", input} + options).err, cause));
  EXPECT_EQ(run({kPerftally, "check", "--input", options[1], "--", "true"}).status, 125);
}

TEST(RealRecordings, OnlyTheFlawedOnesAreFlagged) {
  const std::filesystem::path folder = outside_data("recordings");
  if (!exists(folder)) GTEST_SKIP() << kNeedsOutsideData;
  std::size_t flagged = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string path = entry.path();
    if (!path.ends_with(".data")) continue;
    SCOPED_TRACE(path);
    const CheckJson json = check({"--input", path}).json;
    for (const char* flaw : {"tid-reuse", "not-inherited"})
      EXPECT_EQ(json.has(flaw), path.find(flaw) != std::string::npos);
    EXPECT_EQ(json.agree, !json.has("tid-reuse") && !json.has("not-inherited"));
    flagged += json.agree ? 0 : 1;
    if (std::filesystem::exists(path + ".expected.tsv")) {
      EXPECT_TRUE(agrees(check({"--input", path, "--against", path + ".expected.tsv"})));
    }
  }
  EXPECT_EQ(flagged, 4U);
}

}  // namespace
}  // namespace perftally::test
