// `doctor` and --dry-run, on this machine and on the sysfs trees of real ones.
#include <unistd.h>

#include <filesystem>
#include <numeric>

#include "base/strings.h"
#include "support/fake/server.h"
#include "support/product.h"

namespace perftally::test {
namespace {

const std::string kTrees = outside_data("sysfs/");

std::string json_in(const std::string& sysfs, const std::string& command, const Words& more = {}) {
  const Outcome outcome =
      run(Words{"env", "SYSFS_PATH=" + sysfs, kPerftally, command, "--format", "json", "-o", "-"} +
          more);
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

class RealTrees : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kTrees)) GTEST_SKIP() << kNeedsOutsideData;
  }

  void unpack(const std::string& archive) {
    tree_.emplace();
    ASSERT_EQ(run({"tar", "-xf", kTrees + archive, "-C", tree_->path()}).status, 0);
  }

  std::string json_of(const std::string& command, const Words& more = {}) const {
    return json_in(tree_->path(), command, more);
  }

  std::vector<OpenJson> opens(const std::string& command, const Words& more) const {
    return parse_opens(json_of(command, Words{"--dry-run"} + more));
  }

 private:
  std::optional<TempDir> tree_;
};

std::vector<int> cpus_from(int first, int count) {
  std::vector<int> cpus(static_cast<std::size_t>(count));
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

// Returns the topology that hwloc or lscpu reported for the machine, or else the one counted from
// its files.
std::map<std::string, int> expected_counts(const std::vector<std::string_view>& columns) {
  std::map<std::string, int> counted;
  for (const std::string_view item : split(columns.at(10), " "))
    if (const auto number = parse_unsigned(item.substr(item.find('=') + 1)))
      counted[std::string(item.substr(0, item.find('=')))] = static_cast<int>(*number);

  const bool trusted = columns.back().find("not an oracle") == std::string_view::npos;
  const auto given = [&](std::size_t column, int otherwise) {
    const auto number = parse_unsigned(columns.at(column));
    return number && trusted ? static_cast<int>(*number) : otherwise;
  };
  const int sockets = given(5, counted["package_ids"]);
  return {{"sockets", sockets},
          {"dies", given(6, std::max(sockets, counted["(package,die)"]))},
          {"cores", given(7, counted["thread_sibling_sets"])},
          {"cpus", given(8, counted["cpus"])}};
}

TEST_F(RealTrees, EachGivesItsTopologyAndOpensOnItsOnlineCpus) {
  const std::string manifest = read_file(kTrees + "MANIFEST.tsv");
  const std::vector<std::string_view> lines = split(manifest, "\n");
  ASSERT_GT(lines.size(), 20U);
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const std::vector<std::string_view> columns = split(line, "\t");
    SCOPED_TRACE(columns[0]);
    unpack(std::string(columns[0]));
    const DoctorJson doctor = parse_doctor(json_of("doctor"));
    EXPECT_EQ(doctor.counts, expected_counts(columns));

    std::vector<int> online;
    for (const auto& [cpu, place] : doctor.places) {
      online.push_back(cpu);
      EXPECT_GE(std::min({place.socket, place.die, place.core, place.node}), 0);
    }
    EXPECT_EQ(static_cast<int>(online.size()), doctor.counts.at("cpus"));
    for (const char* event : {"cpu-clock", "cycles"}) {
      std::multiset<int> opened;
      for (const OpenJson& open : opens("stat", {"-a", "--per-die", "-e", event}))
        opened.insert(open.cpus.begin(), open.cpus.end());
      EXPECT_EQ(std::vector(opened.begin(), opened.end()), online) << event;
    }
  }
}

TEST_F(RealTrees, BroadwellsMemoryControllersAreFivePmusOnTwoCpus) {
  unpack("pcp-broadwell-ep-2s-uncore.tar.gz");
  const auto found = opens("stat", {"-e", "uncore_imc/cas_count_read/,faults", "--", "./job"});
  ASSERT_EQ(found.size(), 6U);
  EXPECT_EQ(found[0].scope, "tasks");
  for (int box = 0; box < 5; ++box) {
    const OpenJson& open = found.at(static_cast<std::size_t>(box) + 1);
    EXPECT_EQ(std::tuple(open.pmu, open.type, open.config, open.cpus, open.scope, open.scale),
              std::tuple("uncore_imc_" + std::to_string(box), 17 + box, 0x304, std::vector{0, 10},
                         "cpus", 6.103515625e-5));
  }
  EXPECT_EQ(opens("stat", {"-e", "cstate_core/c6-residency/"}).at(0).cpus, cpus_from(0, 20));

  const OpenJson loads = opens("record", {"-e", "mem-loads", "./job"}).at(0);
  EXPECT_EQ(std::tuple(loads.config, loads.config1, loads.precise), std::tuple(0x1cd, 30, 3));
}

TEST_F(RealTrees, BroadwellsMemoryTrafficIsItsCasCountsInBytes) {
  unpack("pcp-broadwell-ep-2s-uncore.tar.gz");
  const auto found = opens("stat", {"-a", "-e", "llc_misses.mem_read,llc_misses.mem_write"});
  ASSERT_EQ(found.size(), 10U);
  for (int at = 0; at < 10; ++at) {
    const OpenJson& open = found.at(static_cast<std::size_t>(at));
    EXPECT_EQ(std::tuple(open.pmu, open.type, open.config, open.cpus, open.scale),
              std::tuple("uncore_imc_" + std::to_string(at % 5), 17 + at % 5,
                         at < 5 ? 0x304 : 0xc04, std::vector{0, 10}, 64));
  }
  EXPECT_EQ(opens("stat", {"-a", "-e", "unc_c_clockticks"}).size(), 10U);
  EXPECT_EQ(opens("stat", {"-e", "mem_load_uops_retired.l3_miss", "./job"}).at(0).config, 0x20d1);
}

TEST_F(RealTrees, CyclesOpensOnEachCoreType) {
  unpack("nri-hybrid-16cpu.tar.gz");
  const auto found = opens("stat", {"-e", "cycles", "./job"});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(std::tuple(found[0].pmu, found[0].cpus), std::tuple("cpu_atom", cpus_from(8, 8)));
  EXPECT_EQ(std::tuple(found[1].pmu, found[1].cpus), std::tuple("cpu_core", cpus_from(0, 8)));
}

TEST_F(RealTrees, ATreeOfPmusAloneStillGivesAPlan) {
  unpack("go-perfevent-pmufs.tar.gz");
  const auto found = opens("stat", {"-e", "mem-stores,fake/scaled/"});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].config, 0x82d0);
  EXPECT_NE(found[1].scale, 1);
}

TEST(FakeTrees, AServerGivesItsTopologyAndOpensOnEachMemoryController) {
  const FakeServer server(kBroadwellServer);
  server.add_memory_controllers(2);
  const DoctorJson doctor = parse_doctor(json_in(server.path(), "doctor"));
  EXPECT_EQ(doctor.counts,
            (std::map<std::string, int>{{"sockets", 2}, {"dies", 2}, {"cores", 8}, {"cpus", 8}}));
  for (int cpu = 0; cpu < 8; ++cpu) EXPECT_EQ(doctor.places.at(cpu).socket, cpu / 4);

  const auto found = parse_opens(
      json_in(server.path(), "stat", {"--dry-run", "-e", "uncore_imc/cas_count_read/"}));
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(std::tuple(found[1].pmu, found[1].type, found[1].config, found[1].cpus),
            std::tuple("uncore_imc_1", 21, 0x304, std::vector{0, 4}));
}

TEST(FakeTrees, PmusWithoutCpusStillGiveAPlan) {
  const FakeSysfs sysfs;
  sysfs.add_pmu("fake", {"type=30", "format/event=config:0-7", "events/scaled=event=0x12",
                         "events/scaled.scale=0.5"});
  const auto found =
      parse_opens(json_in(sysfs.path(), "stat", {"--dry-run", "-e", "fake/scaled/"}));
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(std::tuple(found[0].type, found[0].config, found[0].scale), std::tuple(30, 0x12, 0.5));
}

TEST(Doctor, CountsThisMachinesCpus) {
  EXPECT_EQ(parse_doctor(run({kPerftally, "doctor", "--format", "JSON"}).out).counts.at("cpus"),
            sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT_TRUE(contains(run({kPerftally, "doctor"}).out, "-D0 "));

  const Outcome lost = run({"env", "SYSFS_PATH=/nowhere", kPerftally, "doctor"});
  EXPECT_EQ(lost.status, 125);
  EXPECT_TRUE(contains(lost.err, "SYSFS_PATH is '/nowhere'"));
}

TEST(DryRun, OpensNothingAndLaunchesNothing) {
  const TempDir folder;
  const Outcome outcome = run({"strace", "-f", "-o", folder / "trace", kPerftally, "record",
                               "--dry-run", "-e", "faults", "touch", folder / "ran"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.out, "faults  software"));
  EXPECT_FALSE(std::filesystem::exists(folder / "ran"));
  const std::string trace = read_file(folder / "trace");
  EXPECT_TRUE(contains(trace, "execve("));
  EXPECT_FALSE(contains(trace, "perf_event_open(") || contains(trace, " bpf("));
}

}  // namespace
}  // namespace perftally::test
