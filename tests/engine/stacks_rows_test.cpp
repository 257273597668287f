// Tests that profiles reconcile under every key and target. Parsing a result also checks that its
// rows and unattributed count add up to the total.
#include <csignal>

#include "support/profiles.h"

namespace perftally::test {
namespace {

class ProfileRows : public KernelTest, public testing::WithParamInterface<const char*> {
 protected:
  std::string forced_engine() const override { return GetParam(); }
};
class ExactProfile : public ProfileRows {};
class WholeProfile : public KernelTest {};

std::string engine_name(const testing::TestParamInfo<const char*>& test) {
  return test.param;
}
INSTANTIATE_TEST_SUITE_P(, ProfileRows, testing::Values("inherit", "percpu", "user"), engine_name);
INSTANTIATE_TEST_SUITE_P(, ExactProfile, testing::Values("inherit", "percpu"), engine_name);

std::vector<RowJson> rows_where(std::vector<RowJson> rows,
                                const std::function<bool(const RowJson&)>& wanted) {
  std::erase_if(rows, std::not_fn(wanted));
  return rows;
}

TEST_P(ExactProfile, EachThreadKeepsItsExactTotal) {
  for (const char* events : {"cpu-clock,page-faults", kGroup}) {
    SCOPED_TRACE(events);
    const Measurement run =
        measure({"record", "-g", "--engine", GetParam(), "-e", events}, workload({"mix"}));
    for (const Truth& truth : run.truth)
      EXPECT_EQ(run.result().row("page-faults", truth.tid).value, truth.end.faults) << truth.role;
    EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0);
    EXPECT_FALSE(run.result().functions.empty());
  }
}

TEST_P(ExactProfile, WhatNoSampleCoversIsShownUnderItsThread) {
  const Words options{"record", "--engine", GetParam(), "-e", "page-faults", "-c", "1000"};
  const Folded folded =
      fold(options + Words{"--by", "thread"}, workload({"short", "100", "50", "4"}));
  int unsampled = 0;
  for (const Truth& thread : parse_truth(folded.outcome.out)) {
    const std::string name =
        "short-" + std::to_string(thread.pid) + "/" + std::to_string(thread.tid);
    EXPECT_EQ(folded.through({name}), thread.end.faults);
    unsampled += folded.ending({name, "[unattributed]"}) == thread.end.faults ? 1 : 0;
  }
  // A per-CPU counter's period runs on from one thread to the next, so it samples a few.
  EXPECT_GE(unsampled, 80);

  const Result result =
      measure(options + Words{"--by", "function"}, workload({"short", "100", "50", "4"})).result();
  EXPECT_GE(result.events.at("page-faults").unattributed, 4000);
}

TEST_P(ProfileRows, EachThreadAndCpuHasItsOwnFunctions) {
  const Words job =
      calls({"plugins", "1", "300", "other", profiled("libred.so"), profiled("libtan.so")});
  const Measurement run = measure(record_each_fault(GetParam(), {"--by", "thread,function"}), job);
  const RowJson red = row_of_function(run.result().rows, "red_work");
  EXPECT_EQ(red.tid, run.thread("deputy").tid);
  EXPECT_EQ(red.comm, "deputy");
  EXPECT_TRUE(faults_match_pages(red.value, 300));
  EXPECT_FALSE(red.fields.contains("total")) << "there are no callers without -g";

  const Result by_cpu = measure(record_each_fault(GetParam(), {"-g", "--by", "cpu,function"}),
                                workload({"two-cpus", "1000"}))
                            .result();
  std::multiset<std::int64_t> hundreds;
  for (const RowJson& row : by_cpu.rows)
    if (row.function.starts_with("workload::touch")) hundreds.insert(row.value / 100);
  EXPECT_EQ(hundreds, (std::multiset<std::int64_t>{10, 20}));
}

TEST_P(ProfileRows, EachBinaryHasOneRow) {
  const Result result =
      measure(record_each_fault(GetParam(), {"-g", "--by", "dso"}),
              calls({"plugins", "3", "100", "same", profiled("libred.so"), profiled("libtan.so")}))
          .result();
  for (const auto& [dso, pages] : {std::pair("libred.so", 300), {"libtan.so", 600}}) {
    const auto rows = rows_where(result.rows, [name = dso](auto& row) { return row.dso == name; });
    ASSERT_EQ(rows.size(), 1U) << dso;
    EXPECT_TRUE(faults_match_pages(rows[0].value, pages, 6));
    EXPECT_FALSE(rows[0].fields.contains("function"));
  }
}

TEST_P(ProfileRows, EachNameOfAProcessKeepsItsFunctionsAcrossAnExec) {
  const Result result =
      measure(record_each_fault(GetParam(), {"-g", "--by", "comm,function"}),
              {profiled("red"), "work", "300", "exec", profiled("tan"), "work", "500"})
          .result();
  EXPECT_TRUE(
      faults_match_pages(self_of(result.rows_named("page-faults", "red"), "red_work"), 300));
  EXPECT_TRUE(
      faults_match_pages(self_of(result.rows_named("page-faults", "tan"), "tan_work"), 500));
}

TEST_P(ProfileRows, EachIntervalHasItsOwnFunctions) {
  const Measurement run =
      measure(record_each_fault(GetParam(), {"-g", "--by", "function", "-I", "50"}),
              {profiled("red"), "work", "300", "sleep", "150", "work", "200", "sleep", "150",
               "exec", profiled("tan"), "work", "700"});
  std::int64_t red = 0;
  std::int64_t tan = 0;
  std::int64_t cut_off = 0;
  int with_red = 0;
  for (const Result& interval : run.results) {
    red += self_of(interval.rows, "red_work");
    tan += self_of(interval.rows, "tan_work");
    with_red += self_of(interval.rows, "red_work") > 0 ? 1 : 0;
    // The user engine cannot attribute the faults that occur while it reads the totals.
    if (GetParam() == std::string("user"))
      cut_off += interval.events.at("page-faults").unattributed;
  }
  // A sample whose count falls on the other side of an interval's end may become unattributed.
  EXPECT_LE(red, 503);
  EXPECT_GE(red, 497 - cut_off);
  EXPECT_LE(tan, 703);
  EXPECT_GE(tan, 697 - cut_off);
  EXPECT_LT(cut_off, 500);
  EXPECT_GE(with_red, 2);
}

TEST_P(ProfileRows, AttachesAfterTheProgramAndItsLibrariesWereLoaded) {
  const Process target({profiled("red"), "wait", "work", "400", "fork", "work", "300"});
  target.await_output("ready");
  const std::string pid = std::to_string(target.pid());
  const Result result =
      measure(record_each_fault(GetParam(), {"-g", "--by", "function", "-p", pid}),
              workload({"poke", pid}))
          .result();
  EXPECT_TRUE(faults_match_pages(self_of(result.rows, "red_work"), 700, 2));
  EXPECT_GE(total_of(result.rows, "main"), 700);
  EXPECT_TRUE(std::any_of(result.rows.begin(), result.rows.end(), [](const RowJson& row) {
    return row.dso == "libc.so.6" && row.total >= 700;
  })) << "main's caller";
}

TEST_F(WholeProfile, NamesOldAndNewProcessesOfTheMachine) {
  for (const char* engine : {"percpu", "user"}) {
    SCOPED_TRACE(engine);
    Process old({profiled("tan"), "wait", "work", "400"});
    old.await_output("ready");
    const Result result =
        measure(record_each_fault(engine, {"-a", "-g", "--by", "process,function"}),
                {"sh", "-c", R"(kill -USR1 $0; "$1" work 300 sleep 200)", std::to_string(old.pid()),
                 profiled("red")})
            .result();
    const auto own = rows_where(result.rows, [&](auto& row) { return row.pid == old.pid(); });
    EXPECT_TRUE(faults_match_pages(self_of(own, "tan_work"), 400));
    EXPECT_GE(self_of(result.rows, "red_work"), 300);
  }
}

TEST_F(WholeProfile, AnIdleCpuIsInTheKernel) {
  const Result result =
      measure({"record", "-a", "-g", "-e", "cpu-clock", "--by", "process,dso", "--timeout", "200"},
              {})
          .result();
  EXPECT_FALSE(result.rows.empty());
  for (const RowJson& row : rows_where(result.rows, [](auto& one) { return one.pid == 0; }))
    EXPECT_TRUE(row.dso.starts_with('[') && row.dso != "[unknown]") << row.dso;
}

TEST_P(ProfileRows, AnInterruptStillWritesTheProfile) {
  const TempDir folder;
  Process perftally(Words{kPerftally} +
                    record_each_fault(GetParam(), {"-o", folder / "out.folded"}) +
                    Words{profiled("red"), "work", "300", "wait"});
  perftally.await_output("ready");
  kill(-perftally.pid(), SIGINT);
  EXPECT_EQ(perftally.wait().status, 128 + SIGINT);
  const Folded folded = parse_folded(read_file(folder / "out.folded"));
  EXPECT_TRUE(faults_match_pages(folded.ending({"main", "twin_entry", "red_work"}), 300));
}

}  // namespace
}  // namespace perftally::test
