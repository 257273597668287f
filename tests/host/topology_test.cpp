// Sockets, dies, cores and nodes, from the odd ways in which kernels describe them.
#include "host/topology.h"
#include "events/requested_events.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "events/planned_opens.h"
#include "formats/key_fields.h"
#include "host/cpus.h"
#include "support/fake/sysfs.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

std::string describe(const Topology& topology) {
  Words locations;
  for (const auto& [cpu, cpu_location] : topology.locations())
    locations.push_back(location_name(cpu_location));
  return join(locations, " ");
}

Words ids(int package, int die, int core, const std::string& siblings) {
  return {fmt::format("physical_package_id={}", package), fmt::format("die_id={}", die),
          fmt::format("core_id={}", core), "thread_siblings_list=" + siblings};
}

TEST(Topologies, DiesHaveTheSameNamesWhetherTheirIdsRestartOrNot) {
  for (const int ids_in_use : {2, 4}) {
    const FakeSysfs sysfs;
    for (int cpu = 0; cpu < 4; ++cpu)
      sysfs.add_cpu(cpu, ids(cpu / 2, cpu % ids_in_use, 0, std::to_string(cpu)));
    EXPECT_EQ(describe(read_topology(sysfs.path())), "S0-D0-C0 S0-D1-C0 S1-D0-C0 S1-D1-C0");
    sysfs.write("devices/system/cpu/online", "0,1,3");
    EXPECT_EQ(describe(read_topology(sysfs.path())), "S0-D0-C0 S0-D1-C0 S1-D1-C0");
  }
}

TEST(Topologies, OddIdsAreKeptAndMissingOnesMadeUp) {
  const FakeSysfs arm;
  arm.add_cpu(0, ids(36, -1, 0, "0"));
  arm.add_cpu(1, ids(36, -1, 8, std::string("1\n\0", 3)));
  arm.add_cpu(2, {"physical_package_id=8442", "core_id=3", "thread_siblings=00000000,00000004"});
  EXPECT_EQ(describe(read_topology(arm.path())), "S36-D0-C0 S36-D0-C8 S8442-D0-C3");

  // Packages without ids, and two cores with one id.
  const FakeSysfs s390;
  for (int cpu = 0; cpu < 4; ++cpu)
    s390.add_cpu(cpu, ids(-1, -1, 5, std::to_string(cpu)) +
                          Words{cpu < 3 ? "core_siblings=7" : "core_siblings=8"});
  EXPECT_EQ(describe(read_topology(s390.path())), "S0-D0-C0 S0-D0-C1 S0-D0-C2 S1-D0-C5");
}

TEST(Topologies, NodesComeFromListsOrMasks) {
  const FakeSysfs sysfs;
  sysfs.write("devices/system/cpu/online", "0,1,33");
  sysfs.write("devices/system/node/node8/cpulist", "1");
  sysfs.write("devices/system/node/node12/cpumap", "00000002,00000000");
  const Topology topology = read_topology(sysfs.path());
  for (const auto& [cpu, node] : {std::pair(0, 0), {1, 8}, {33, 12}})
    EXPECT_EQ(raw(topology.location_of(Cpu{cpu}).node), node);
}

TEST(Topologies, APlanOpensOnOnlineCpusOnly) {
  const FakeSysfs sysfs;
  sysfs.write("devices/system/cpu/online", "0-11,16-27");
  sysfs.write("devices/system/cpu/possible", "0-127");
  const Request request{.events = {"cpu-clock"}, .sysfs = sysfs.path()};
  EXPECT_EQ(
      format_cpu_list(list_planned_opens(make_plan(request, requested_events(request))).at(0).cpus),
      "0-11,16-27");

  // Without the list, a CPU is online unless its own file says otherwise.
  const FakeSysfs old;
  for (const int cpu : {0, 2, 10}) old.add_cpu(cpu, {"core_id=0"});
  old.write("devices/system/cpu/cpu2/online", "1");
  old.write("devices/system/cpu/cpu3/online", "0");
  old.write("devices/system/cpu/cpufreq/boost", "1");
  EXPECT_EQ(format_cpu_list(online_cpus(old.path())), "0,2,10");
}

TEST(Topologies, TwoCpusShareARowExactlyIfTheyShareThePart) {
  expect_property([] {
    const FakeSysfs sysfs;
    const int cpus = *rc::gen::inRange(1, 7);
    std::vector<std::pair<int, int>> dies;
    for (int cpu = 0; cpu < cpus; ++cpu) {
      if (cpu % 2 == 0) dies.emplace_back(*rc::gen::element(0, 1, 8442), *rc::gen::inRange(0, 3));
      const int core_id = dies.back().first == 1 ? cpu / 2 * 7 : dies.back().second;
      sysfs.add_cpu(cpu, ids(dies.back().first, dies.back().second, core_id,
                             fmt::format("{}-{}", cpu & ~1, cpu | 1)));
    }
    const Topology topology = read_topology(sysfs.path());
    for (const auto& [a, left] : topology.locations()) {
      for (const auto& [b, right] : topology.locations()) {
        const auto first = static_cast<std::size_t>(raw(a) / 2);
        const auto second = static_cast<std::size_t>(raw(b) / 2);
        RC_ASSERT((left.restricted_to({.die = true}) == right.restricted_to({.die = true})) ==
                  (dies[first] == dies[second]));
        RC_ASSERT((left.restricted_to({.core = true}) == right.restricted_to({.core = true})) ==
                  (first == second));
      }
    }
  });
}

TEST(Topologies, ACpuThatComesLaterTakesNoNameThatIsInUse) {
  const FakeSysfs sysfs;
  for (int cpu = 0; cpu < 5; ++cpu)
    sysfs.add_cpu(cpu, ids(cpu / 2 > 0 ? 1 : 0, std::min(cpu, 3), cpu, std::to_string(cpu)));
  sysfs.write("devices/system/cpu/online", "1,3");
  Topology topology = read_topology(sysfs.path());
  sysfs.write("devices/system/cpu/online", "0-4");
  topology.add_new_cpus(read_topology(sysfs.path()));
  EXPECT_EQ(describe(topology), "S0-D1-C0 S0-D0-C1 S1-D1-C2 S1-D0-C3 S1-D0-C4");
}

}  // namespace
}  // namespace perftally::test
