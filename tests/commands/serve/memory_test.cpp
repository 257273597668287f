// The memory of `serve` while other processes keep changing names and cgroups, and nobody scrapes.
#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "commands/serve/fixture.h"
#include "commands/serve/renaming.h"

namespace perftally::test {
namespace {

class ServeMemory : public ServeTest {
 protected:
  // A child moves from each to the next, and then removes it. Their paths have about 900 bytes.
  void make_and_remove_cgroups(int count) {
    const std::string parent = fmt::format("{0}/{0}/{0}", std::string(240, 'x'));
    cgroups().make(parent);
    const auto folder = [&](int number) {
      return number == count ? cgroups().folder(parent)
                             : fmt::format("{}/{:0100}", cgroups().folder(parent), number);
    };
    const Outcome outcome = run({"true"}, [&] {
      for (int number = 0; number <= count; ++number) {
        mkdir(folder(number).c_str(), 0755);
        if (!(std::ofstream(folder(number) + "/cgroup.procs") << 0 << std::flush)) _exit(1);
        if (number > 0) rmdir(folder(number - 1).c_str());
      }
    });
    ASSERT_EQ(outcome.status, 0);
  }
};

TEST_F(ServeMemory, DoesNotGrowWithNamesAndAnIdleSeriesStaysExact) {
  const Served served({"--by", "cgroup,comm", "-G", cgroups().path()});
  const long double early = fault_in("steady", 100);
  const std::string steady =
      fmt::format(R"({}{{cgroup="{}",comm="serve_tests"}})", kFaults, cgroups().path("steady"));
  for (int idle = 0; idle < 3; ++idle) EXPECT_EQ(served.scrape()[steady], early);
  const long before = peak_resident_mb(served.pid());

  rename_repeatedly(150'000, [&](pid_t pid) { cgroups().move(pid); });
  await("room in the ring", [&] { return is_asleep(served.pid()); });
  const long double late = fault_in("steady", 2000);
  const Scrape scrape = served.scrape();
  EXPECT_LT(peak_resident_mb(served.pid()) - before, 25);
  EXPECT_EQ(scrape[steady], early + late);
  EXPECT_EQ(scrape.series_of(kFaults).size(), 1000U);
  EXPECT_FALSE(contains(scrape.text, "[other]"));
  EXPECT_EQ(scrape.imbalance("page_faults_total"), 0);
  EXPECT_LT(std::abs(scrape.imbalance("cpu_clock_seconds_total")), 5e-10);
}

TEST_F(ServeMemory, DoesNotGrowWithCgroupsThatComeAndGo) {
  const Served served({"--max-series", "10", "-G", cgroups().path()});
  served.scrape();
  const long before = peak_resident_mb(served.pid());
  make_and_remove_cgroups(20'000);
  const Scrape scrape = served.scrape();
  EXPECT_LT(peak_resident_mb(served.pid()) - before, 25);
  EXPECT_GT(scrape["perftally_series_overflows_total"], 1000);
  EXPECT_LT(std::abs(scrape.imbalance("cpu_clock_seconds_total")), 5e-10);
}

TEST_F(ServeMemory, AProfileHasALimitOnThreadNames) {
  const Served served({"-G", cgroups().path()});
  const Connection client(served.port());
  client.ask("/debug/pprof/profile?seconds=2");
  while (!client.has_input()) rename_repeatedly(40'000, [&](pid_t pid) { cgroups().move(pid); });
  const TempDir folder;
  const std::string profile = run({"zcat", folder.write("p.gz", client.reply().body)}).out;
  std::set<std::string> names;
  for (std::size_t at = 0; (at = profile.find("request-", at)) != std::string::npos; ++at)
    names.insert(profile.substr(at, profile.find_first_not_of("0123456789", at + 8) - at));
  EXPECT_GT(names.size(), 0U);
  EXPECT_LE(names.size(), 16384U);
}

}  // namespace
}  // namespace perftally::test
