// Tests cgroups as a key (--by cgroup) and as a target (-G, --for-each-cgroup).
#include "support/cgroups.h"

#include <sched.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "support/product.h"

namespace perftally::test {
namespace {

class Cgroups : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (!IsSkipped() && !HasFailure()) cgroup.emplace().make("home");
  }

  // A workload that visits each cgroup and touches that many pages there. Otherwise it is in
  // "home".
  Words visitor(const std::vector<std::pair<std::string, int>>& visits) const {
    Words words = workload({"visits", cgroup->folder("home")});
    for (const auto& [name, pages] : visits) {
      cgroup->make(name);
      words = words + Words{cgroup->folder(name), std::to_string(pages)};
    }
    return words;
  }

  std::optional<TestCgroup> cgroup;
};

// A visit can fault a few more times than it touches pages, when it runs code for the first time.
constexpr std::int64_t kExtraFaultsPerVisit = 3;

std::map<std::string, std::int64_t> by_cgroup(const Result& result,
                                              const std::string& event = "page-faults") {
  std::map<std::string, std::int64_t> values;
  for (const RowJson& row : result.rows_of(event)) values[row.cgroup] += row.value;
  return values;
}

testing::AssertionResult matches_visit(std::int64_t faults, std::int64_t pages, int visits = 1) {
  if (faults >= pages && faults <= pages + visits * kExtraFaultsPerVisit)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << faults << " faults for " << pages << " pages";
}

TEST_F(Cgroups, AMoveSplitsAThreadsCountsExactly) {
  std::vector<Words> ways{{"stat"}, {"stat", "-a"}, {"record", "--by", "thread"}};
  if (inherit_is_exact()) ways.push_back({"record", "--engine", "inherit"});
  for (const Words& way : ways) {
    const Measurement run = measure(way + Words{"-e", "page-faults", "--by", "cgroup"},
                                    visitor({{"a", 300}, {"a/b", 500}, {"a", 700}}));
    auto faults = by_cgroup(run.result());
    EXPECT_TRUE(matches_visit(faults[cgroup->path("a")], 1000, 2)) << way.back();
    EXPECT_TRUE(matches_visit(faults[cgroup->path("a/b")], 500)) << way.back();
    // A sandbox's kernel may hide its own tasks.
    if (way.back() == "-a") continue;
    EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0) << way.back();
  }
}

TEST_F(Cgroups, ATargetHoldsThoseBelowItAndNoOthers) {
  const Words job = visitor({{"a", 300}, {"a/b/c", 500}, {"ab", 700}, {"d", 1100}});
  const Words stat{"stat", "-e", "page-faults"};
  const Result one = measure(stat + Words{"-G", cgroup->path("a")}, job).result();
  EXPECT_EQ(one.engine, "percpu");
  EXPECT_TRUE(matches_visit(one.events.at("page-faults").total, 800, 2));
  EXPECT_EQ(one.rows.size(), 1U);

  const Words both{"-G", cgroup->path("a") + "," + cgroup->path("d"), "--by", "cgroup"};
  auto faults = by_cgroup(measure(stat + both, job).result());
  EXPECT_EQ(faults.size(), 3U);
  EXPECT_TRUE(matches_visit(faults[cgroup->path("a/b/c")], 500));
  EXPECT_TRUE(matches_visit(faults[cgroup->path("d")], 1100));
}

TEST_F(Cgroups, ATargetThatIsMadeAgainStaysTheTargetAndOneRow) {
  const std::string script = R"(for life in 1 2 3; do
      "$0" visits "$1" "$2" 400 && rmdir "$2" && mkdir "$2"; done)";
  const Result result =
      measure({"stat", "-e", "page-faults", "--for-each-cgroup", cgroup->make("service")},
              {"sh", "-c", script, kWorkload, cgroup->folder("home"), cgroup->folder("service")})
          .result();
  ASSERT_EQ(result.rows.size(), 1U);
  EXPECT_TRUE(matches_visit(result.rows.front().value, 1200, 3));
}

TEST_F(Cgroups, EachNamedOneGetsWhatIsBelowItAndBelowNoOther) {
  const Words job = visitor({{"a", 300}, {"a/b", 500}, {"a/b/c", 700}, {"a/d", 1100}});
  auto faults = by_cgroup(measure({"stat", "-e", "page-faults", "--for-each-cgroup",
                                   cgroup->path("a") + "," + cgroup->path("a/b")},
                                  job)
                              .result());
  EXPECT_EQ(faults.size(), 2U);
  EXPECT_TRUE(matches_visit(faults[cgroup->path("a")], 1400, 2));
  EXPECT_TRUE(matches_visit(faults[cgroup->path("a/b")], 1200, 2));
}

TEST_F(Cgroups, PerfsFormatsAddUpEachWholeSubtree) {
  const Words job = visitor({{"a/b", 500}, {"a/d", 1100}});
  const Outcome outcome =
      run(Words{kPerftally, "stat", "-x,", "-r", "2", "-e", "page-faults", "--for-each-cgroup",
                cgroup->path("a") + "," + cgroup->path("a/b"), "--"} +
          job);
  std::istringstream lines(outcome.err);
  std::vector<std::int64_t> counts;
  for (std::string line; std::getline(lines, line);) counts.push_back(std::stoll(line));
  ASSERT_EQ(counts.size(), 2U) << outcome.err;
  EXPECT_TRUE(matches_visit(counts[0], 1600, 2));
  EXPECT_TRUE(matches_visit(counts[1], 500));
}

TEST_F(Cgroups, OnlyEventsThatWereTypedArePairedWithThem) {
  const auto lines = [&](const std::string& events) {
    const std::string text = run({kPerftally, "stat", "-x,", "-e", events, "-G",
                                  cgroup->make("a") + "," + cgroup->make("b"), "true"})
                                 .err;
    return std::count(text.begin(), text.end(), '\n');
  };
  EXPECT_EQ(lines("syscalls:sys_enter_umask,syscalls:sys_exit_umask"), 2);
  EXPECT_EQ(lines("syscalls:sys_e*_umask"), 4);
}

TEST_F(Cgroups, APatternFindsThoseThatAreMadeLater) {
  const Measurement run =
      measure({"stat", "-e", "page-faults", "--for-each-cgroup", cgroup->path() + "/tenant[01]$"},
              workload({"tenants", cgroup->folder(), "3", "200", "remove"}));
  const auto faults = by_cgroup(run.result());
  ASSERT_EQ(faults.size(), 3U);
  for (const std::string& path : {cgroup->path("tenant0"), cgroup->path("tenant1"), {"/"}})
    EXPECT_GE(faults.at(path), 200) << path;
  EXPECT_TRUE(contains(run.outcome.err, "no cgroup matches"));
}

// The cgroups map holds 144 entries in this run.
TEST_F(Cgroups, ThoseThatComeAndGoAllHaveNamesAndLeaveTheMap) {
  const int count = in_lab() ? 200 : 600;
  const Measurement run = measure(
      {"stat", "-e", "page-faults", "-G", cgroup->path(), "--by", "cgroup", "--max-threads", "16"},
      workload({"tenants", cgroup->folder(), std::to_string(count), "20", "remove"}));
  const auto faults = by_cgroup(run.result());
  ASSERT_EQ(faults.size(), count);
  ASSERT_EQ(run.truth.size(), count);
  for (int made = 0; made < count; ++made) {
    const std::int64_t counted = faults.at(cgroup->path("tenant" + std::to_string(made)));
    EXPECT_GE(counted, 20);
    EXPECT_LE(counted, run.truth[static_cast<std::size_t>(made)].end.faults);
  }
  EXPECT_EQ(run.result().lost(), 0);
}

TEST_F(Cgroups, ThoseThatOverflowTheMapAreUnattributedAndNoRowLacksAPath) {
  const Measurement run = measure(
      {"stat", "-e", "page-faults", "-G", cgroup->path(), "--by", "cgroup", "--max-threads", "16"},
      workload({"tenants", cgroup->folder(), "200", "20", "keep"}));
  const EventJson& event = run.result().events.at("page-faults");
  const auto named = static_cast<std::int64_t>(run.result().rows.size());
  EXPECT_LT(named, 200);
  EXPECT_GE(event.unattributed, (200 - named) * 20);
  for (const RowJson& row : run.result().rows) EXPECT_TRUE(contains(row.cgroup, "/tenant"));
  EXPECT_TRUE(contains(run.outcome.err, "--max-threads"));
}

std::int64_t usage_ns(const std::string& folder) {
  std::istringstream stat(read_file(folder + "/cpu.stat"));
  std::string name;
  std::int64_t usec = 0;
  stat >> name >> usec;
  return usec * 1000;
}

// A process that is alone on its CPU may never be switched out, so the move must end its time
// slice.
TEST_F(Cgroups, ARunningProcessThatIsMovedCountsForEachAsTheSchedulerSays) {
  if (sysconf(_SC_NPROCESSORS_ONLN) < 2) GTEST_SKIP() << "needs two CPUs";
  cgroup->make("before");
  cgroup->make("after");
  const std::string script = R"sh(
      sh -c 'echo 0 >"$1/before/cgroup.procs"; exec taskset -c 1 "$0" spinners 600' "$0" "$1" &
      until read -r _ us <"$1/before/cpu.stat" && [ "$us" -gt 200000 ]; do sleep 0.02; done
      echo $! >"$1/after/cgroup.procs"; wait)sh";
  const std::int64_t stolen_before = stolen_ns();
  const Result result =
      measure({"stat", "-e", "cpu-clock", "-G", cgroup->path(), "--by", "cgroup"},
              {"sh", "-c", script, kWorkload, cgroup->folder()}, {"taskset", "-c", "0"})
          .result();
  // The scheduler accounts CPU time and steal time only at its ticks.
  const std::int64_t slack = 20'000'000 + stolen_ns() - stolen_before;
  for (const char* name : {"before", "after"})
    EXPECT_NEAR(static_cast<double>(by_cgroup(result, "cpu-clock")[cgroup->path(name)]),
                static_cast<double>(usage_ns(cgroup->folder(name))), static_cast<double>(slack))
        << name;
}

TEST_F(Cgroups, SamplesAndStacksStayInTheTargetAndSurviveSaving) {
  const TempDir folder;
  const std::string saved = folder / "profile.pprof";
  ASSERT_EQ(run(Words{kPerftally, "record", "-e", "page-faults", "-c", "10", "-G",
                      cgroup->make("a"), "--by", "cgroup,thread", "-o", saved, "--"} +
                visitor({{"a", 3000}, {"b", 9000}, {"a/c", 5000}}))
                .status,
            0);
  const Words report{kPerftally, "report", saved, "--format", "json", "--by"};
  const Result result = parse_result(run(report + Words{"cgroup"}).out);
  EXPECT_TRUE(matches_visit(by_cgroup(result)[cgroup->path("a")], 3000));
  EXPECT_TRUE(matches_visit(by_cgroup(result)[cgroup->path("a/c")], 5000));
  EXPECT_NEAR(static_cast<double>(result.events.at("page-faults").samples), 800, 8);

  auto in_stacks = by_cgroup(parse_result(run(report + Words{"cgroup,function"}).out));
  EXPECT_EQ(in_stacks.size(), 2U);
  EXPECT_NEAR(static_cast<double>(in_stacks[cgroup->path("a")]), 3000, 20);
  EXPECT_NEAR(static_cast<double>(in_stacks[cgroup->path("a/c")]), 5000, 20);
}

TEST_F(Cgroups, APathBeyondTheLimitIsCutAndStaysApart) {
  std::string deep = "a";
  for (int level = 0; level < 5; ++level) deep += "/" + std::string(200, 'x');
  const Result result =
      measure({"stat", "-e", "page-faults", "-G", cgroup->make("a"), "--by", "cgroup"},
              visitor({{deep + "/one", 300}, {deep + "/two", 500}}))
          .result();
  ASSERT_EQ(result.rows.size(), 2U);
  EXPECT_TRUE(matches_visit(result.rows[0].value, 500));
  EXPECT_TRUE(matches_visit(result.rows[1].value, 300));
  EXPECT_TRUE(result.rows[0].cgroup.starts_with(cgroup->path(deep).substr(0, 943) + "..."));
}

TEST_F(Cgroups, InANamespacePathsAreAsProcShowsThem) {
  cgroup->make("box");
  // The job returns to this test's namespace. With nsdelegate it could not otherwise leave "box".
  const Words job = Words{"nsenter", "--cgroup=/proc/" + std::to_string(getpid()) + "/ns/cgroup"} +
                    visitor({{"box", 200}, {"box/inner", 300}, {"beside", 500}});
  const Words launcher = cgroup->inside("box", {"unshare", "--cgroup"});
  const Words stat{"stat", "-e", "page-faults", "--by", "cgroup"};
  auto faults = by_cgroup(measure(stat, job, launcher).result());
  EXPECT_GT(faults["/"], 200);
  EXPECT_TRUE(matches_visit(faults["/inner"], 300));
  EXPECT_TRUE(matches_visit(faults["/../beside"], 500));

  // This imitates a container, which mounts the hierarchy again.
  const TempDir mount;
  const Words container =
      launcher +
      Words{"--mount", "sh", "-c", R"(mount -t cgroup2 none "$0" && exec "$@")", mount.path()};
  faults = by_cgroup(measure(stat + Words{"-G", "/"}, job, container).result());
  EXPECT_EQ(faults.size(), 2U);
  EXPECT_TRUE(matches_visit(faults["/inner"], 300));
}

TEST_F(Cgroups, EachWayToWriteOneGivesTheSameRow) {
  const std::string name = R"(my app\x2d1[0].scope)";
  const Words job = visitor({{name, 300}});
  const std::string path = cgroup->path(name);
  for (const std::string& typed : {path.substr(1), path + "/", " " + path + ",\r\n", "/" + path,
                                   cgroup->folder(name), "0::" + path}) {
    const Result result =
        measure({"stat", "-e", "page-faults", "--for-each-cgroup", typed}, job).result();
    ASSERT_EQ(result.rows.size(), 1U) << typed;
    EXPECT_EQ(result.rows.front().cgroup, path) << typed;
  }
}

TEST_F(Cgroups, ANameStaysTextInEveryFormat) {
  const Words job = visitor({{"=a,\"b\";\033[31m\xff", 300}});
  for (const Words& format : {Words{"--format", "table"}, {"--format", "csv"}, {"-x,"}, {"-j"}}) {
    const Outcome outcome =
        run(Words{kPerftally, "stat", "-e", "page-faults", "--by", "cgroup"} + format + job);
    EXPECT_TRUE(contains(outcome.err, "[31m"));
    EXPECT_EQ(outcome.err.find_first_of("\033\xff"), std::string::npos) << outcome.err;
  }
}

TEST_F(Cgroups, WhatCannotBeCountedIsRefusedWithAHint) {
  const std::string service = cgroup->make("cron.service");
  const std::vector<std::pair<Words, std::string>> cases{
      {{"stat", "-G", cgroup->path("corn.service")}, "did you mean " + service},
      {{"stat", "-G", service, "-p", "1"}, "more than one kind of target"},
      {{"stat", "-G", service, "--for-each-cgroup", service}, "exclude each other"},
      {{"stat", "-G", ","}, "names no cgroup"},
      {{"stat", "-G", "../up"}, "outside"},
      {{"stat", "-G", std::string(1000, 'x')}, "at most 942 bytes"},
      {{"stat", "--for-each-cgroup", "a[b"}, "is invalid"},
      {{"stat", "-G", service, "-e", "user_time"}, "use cpu-clock"},
      {{"stat", "-G", service, "--engine", "user"}, "only BPF"},
      {{"record", "-G", service, "--engine", "inherit"}, "use --engine percpu"},
      {{"record", "--by", "cgroup", "--call-graph", "dwarf"}, "use -g"},
      {{"check", "-G", service}, "with -p"}};
  for (const auto& [options, message] : cases) {
    const Outcome outcome = run(Words{kPerftally} + options + Words{"--", "true"});
    EXPECT_EQ(outcome.status, 125) << message;
    EXPECT_TRUE(contains(outcome.err, message));
  }
}

}  // namespace
}  // namespace perftally::test
