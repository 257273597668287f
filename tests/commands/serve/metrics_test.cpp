// /metrics against the workloads' own getrusage, as cgroups and names come and go.
#include <fmt/core.h>

#include "commands/serve/fixture.h"
#include "support/fake/sysfs.h"

namespace perftally::test {
namespace {

class Metrics : public ServeTest {};

void expect_balance(const Scrape& scrape) {
  EXPECT_EQ(scrape.imbalance("page_faults_total"), 0);
  EXPECT_EQ(scrape.imbalance("context_switches_total"), 0);
  EXPECT_LT(std::abs(scrape.imbalance("cpu_clock_seconds_total")), 5e-10) << "half a nanosecond";
}

TEST_F(Metrics, EachCgroupHasItsOwnFaultsInTheVeryNextScrape) {
  const Served served;
  const long double small = fault_in("small", 300);
  const long double large = fault_in("nested/large", 7000);
  const Scrape scrape = served.scrape();
  EXPECT_EQ(scrape[faults_of("small")], small);
  EXPECT_EQ(scrape[faults_of("nested/large")], large);
  expect_balance(scrape);
}

TEST_F(Metrics, ACounterKeepsWhatMembersThatExitedCounted) {
  const Served served;
  long double sum = 0;
  for (const long pages : {2000, 10, 500}) {
    sum += fault_in("group", pages);
    // The session forgets a row that has been idle for one reading.
    for (int again = 0; again < 3; ++again) EXPECT_EQ(served.scrape()[faults_of("group")], sum);
  }
}

TEST_F(Metrics, AServiceThatRestartsAtTheSamePathIsOneSeries) {
  const Served served;
  long double sum = 0;
  for (int round = 0; round < 6; ++round) {
    sum += fault_in("web.service", 1000 - 100 * round);
    cgroups().remove("web.service");
    for (int again = 0; again < round % 3; ++again)
      EXPECT_EQ(served.scrape()[faults_of("web.service")], sum);
  }
}

TEST_F(Metrics, ThousandsOfCgroupsBetweenTwoScrapesFitTheCapAndReconcile) {
  const Served served({"-G", cgroups().path(), "--max-series", "50"});
  const long double steady = fault_in("steady", 100);
  served.scrape();
  long double all = steady;
  for (int made = 0; made < 2000; ++made) {
    all += fault_in(fmt::format("job-{}", made), 5);
    cgroups().remove(fmt::format("job-{}", made));
  }
  const Scrape after = served.scrape();
  EXPECT_EQ(after.series_of(kFaults).size(), 50U);
  for (const auto& [labels, value] : after.series_of(kFaults))
    EXPECT_TRUE(labels.starts_with("cgroup=\"" + cgroups().path() + "/") ||
                labels == R"(cgroup="other")")
        << labels;
  EXPECT_EQ(after[faults_of("steady")], steady);
  EXPECT_EQ(after.sum_of(kFaults), all);
  EXPECT_EQ(after["perftally_overall_page_faults_total"], all);
  expect_balance(after);
  EXPECT_TRUE(contains(served.log(), "raise --max-series"));
  // The machine's other cgroups are in the map too.
  EXPECT_LT(after[R"(perftally_map_entries{map="cgroups"})"], 1000);
}

TEST_F(Metrics, TheMapOfCgroupsIsAsFullAsBpftoolSays) {
  const Served served;
  for (int made = 0; made < 100; ++made) {
    fault_in(fmt::format("job-{}", made), 5);
    if (made % 10 != 0) cgroups().remove(fmt::format("job-{}", made));
  }
  const auto in_kernel = [&] {
    for (const auto& [kind, id] : bpf_objects_of(served.pid())) {
      if (kind != "map" ||
          !contains(run({"bpftool", "map", "show", "id", id}).out, "name cgroups "))
        continue;
      const std::string dump = run({"bpftool", "map", "dump", "id", id}).out;
      long double keys = 0;
      for (std::size_t at = 0; (at = dump.find("\"key\":", at)) != std::string::npos; ++at) ++keys;
      return keys;
    }
    throw std::runtime_error("no map of cgroups");
  };
  EXPECT_GE(in_kernel(), 10);
  await("the two to agree",
        [&] { return served.scrape()[R"(perftally_map_entries{map="cgroups"})"] == in_kernel(); });
}

TEST_F(Metrics, AnIdleSeriesIsRetiredAndItsCountMovesToOther) {
  const Served served({"-G", cgroups().path(), "--max-series", "2", "--retire-after", "1"});
  const long double old = fault_in("old", 700);
  EXPECT_EQ(served.scrape()[faults_of("old")], old);
  usleep(1'100'000);
  EXPECT_EQ(served.scrape()[faults_of("old")], old) << "nothing needs its room yet";

  const long double young = fault_in("young", 30);
  const Scrape scrape = served.scrape();
  EXPECT_EQ(scrape.series_of(kFaults),
            (std::map<std::string, long double>{
                {R"(cgroup="other")", old}, {"cgroup=\"" + cgroups().path("young") + '"', young}}));
  EXPECT_EQ(scrape["perftally_retired_page_faults_total"], old);
}

TEST_F(Metrics, ForEachCgroupGathersWhatIsBelow) {
  const Served served({"--for-each-cgroup", cgroups().make("a") + "," + cgroups().make("b")});
  const long double in_a = fault_in("a/one", 100) + fault_in("a/two/deep", 200);
  const long double in_b = fault_in("b", 50);
  fault_in("c", 999);
  const Scrape scrape = served.scrape();
  EXPECT_EQ(scrape[faults_of("a")], in_a);
  EXPECT_EQ(scrape[faults_of("b")], in_b);
  EXPECT_EQ(scrape["perftally_overall_page_faults_total"], in_a + in_b);
}

TEST_F(Metrics, NamesOfAnyBytesGiveAScrapeThatParsesWithNoSeriesTwice) {
  require_prometheus();
  if (IsSkipped()) return;
  const Served served({"--by", "comm", "-G", cgroups().path()});
  // The kernel cuts the first two after 15 bytes, within a character, and not the same one.
  const Words names{"names", "fourteen bytesé",
                    "1000",  "fourteen bytes€",
                    "2000",  "other",
                    "400",   "a\"b\\c\nd",
                    "500",   "",
                    "600",   "end",
                    "0"};
  ASSERT_EQ(run(cgroups().inside("", workload(names))).status, 0);

  const Scrape scrape = served.scrape();
  EXPECT_EQ(promtool_errors(scrape.text), "");
  for (const auto& [value, pages] : {std::pair{"fourteen bytes\xef\xbf\xbd", 3000},
                                     {"[thread named other]", 400},
                                     {R"(a\"b\\c\nd)", 500},
                                     {"[thread without a name]", 600}}) {
    EXPECT_GE(scrape[series_named(kFaults, "comm", value)], pages) << value;
    EXPECT_LE(scrape[series_named(kFaults, "comm", value)], pages + 10) << value;
  }
  EXPECT_EQ(scrape[series_named(kFaults, "comm", "other")], 0);
  expect_balance(scrape);
}

TEST_F(Metrics, EachKeyIsALabel) {
  const std::map<std::string, Words> labels_of{{"cpu", {"cpu"}},
                                               {"die", {"socket", "die"}},
                                               {"node, Core", {"node", "socket", "die", "core"}},
                                               {"cpu,comm,cgroup", {"cgroup", "comm", "cpu"}}};
  for (const auto& [keys, wanted] : labels_of) {
    const Served served({"--by", keys});
    const long double faults = fault_in("job", 1000);
    const Scrape scrape = served.scrape();
    EXPECT_GE(scrape.sum_of(kFaults), faults) << keys;
    expect_balance(scrape);
    for (const auto& [labels, value] : scrape.series_of(kFaults)) {
      std::size_t at = 0;
      for (const std::string& label : wanted) at = labels.find(label + "=\"", at);
      EXPECT_NE(at, std::string::npos) << labels;
      EXPECT_FALSE(contains(labels, "[unknown]"));
    }
  }
}

TEST_F(Metrics, IsolatedCpusAreNeitherCountedNorRunOn) {
  if (sysconf(_SC_NPROCESSORS_ONLN) < 2) GTEST_SKIP() << "this test needs two CPUs";
  const FakeSysfs sysfs;
  sysfs.write("devices/system/cpu/online", "0-1");
  sysfs.write("devices/system/cpu/isolated", "1");
  const Served served({"--by", "cpu", "-e", "faults"},
                      Words{"taskset", "-c", "0,1"} + sysfs.launcher() + Words{kPerftally});
  run({"taskset", "-c", "0", kWorkload, "touch", "10"});
  run({"taskset", "-c", "1", kWorkload, "touch", "10"});
  const auto series = served.scrape().series_of("perftally_faults_total");
  ASSERT_EQ(series.size(), 1U);
  EXPECT_EQ(series.begin()->first, R"(cpu="0")");
  const std::string allowed =
      run({"sh", "-c",
           fmt::format("grep -h Cpus_allowed_list /proc/{}/task/*/status | sort -u", served.pid())})
          .out;
  EXPECT_EQ(allowed, "Cpus_allowed_list:\t0\n");
}

TEST_F(Metrics, CpusThatAreLeftOutAreExportedLoggedAndNamedInProfiles) {
  if (sysconf(_SC_NPROCESSORS_ONLN) < 2) GTEST_SKIP() << "this test needs two CPUs";
  using Values = std::map<std::string, long double>;
  const FakeSysfs sysfs;
  sysfs.write("devices/system/cpu/present", "0-2");
  sysfs.write("devices/system/cpu/online", "0-1");
  sysfs.write("devices/system/cpu/isolated", "1");
  const Words program = sysfs.launcher() + Words{kPerftally};

  const Served served({"-e", "faults"}, program);
  const std::string coverage = "CPU 0, without 1 (isolated) and 2 (offline)";
  EXPECT_TRUE(contains(served.log(), "counting on " + coverage));
  EXPECT_EQ(served.scrape().series_of("perftally_counting_cpu_covered"),
            (Values{{R"(cpu="0")", 1}, {R"(cpu="1")", 0}, {R"(cpu="2")", 0}}));
  EXPECT_EQ(served.scrape().series_of("perftally_counting_cpus"),
            (Values{{R"(state="covered")", 1},
                    {R"(state="isolated")", 1},
                    {R"(state="not selected")", 0},
                    {R"(state="offline")", 1}}));
  const TempDir folder;
  const std::string file = folder.write("p.gz", served.get("/debug/pprof/profile?seconds=1").body);
  EXPECT_TRUE(contains(run({"zcat", file}).out, coverage));

  const Served chosen({"-e", "faults", "-C", "1"}, program);
  EXPECT_TRUE(contains(chosen.log(), "counting on CPU 1, without 0 (not selected)"));
  EXPECT_EQ(chosen.scrape()[R"(perftally_counting_cpu_covered{cpu="1"})"], 1);
}

TEST_F(Metrics, TwoInstancesAtOnceAreBothRight) {
  const Served first;
  const long double early = fault_in("job", 1500);
  const Served second({"-e", "page-faults"});
  const long double late = fault_in("job", 2500);
  EXPECT_EQ(first.scrape()[faults_of("job")], early + late);
  EXPECT_EQ(second.scrape()[faults_of("job")], late);
}

TEST_F(Metrics, FullMapsShowAsLossesAndUnattributedAndAreLoggedOnce) {
  const Served served({"--max-threads", "4", "--by", "comm", "-G", cgroups().path()});
  for (int round = 0; round < 2; ++round) {
    run(cgroups().inside("", workload({"crowd", "64", "50"})));
    expect_balance(served.scrape());
  }
  const Scrape scrape = served.scrape();
  EXPECT_GT(scrape[R"(perftally_losses_total{kind="threads"})"], 0);
  EXPECT_GT(scrape["perftally_unattributed_page_faults_total"], 0);
  EXPECT_GE(scrape["perftally_overall_page_faults_total"], 2 * 64 * 100);
  const std::string log = served.log();
  EXPECT_TRUE(contains(log, "--max-threads"));
  EXPECT_EQ(log.find("--max-threads"), log.rfind("--max-threads"));
}

}  // namespace
}  // namespace perftally::test
