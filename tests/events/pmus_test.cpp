// Event names that match several PMUs, and memory sampling events, on fake sysfs trees.
#include <fmt/core.h>

#include "base/strings.h"
#include "events/planned_opens.h"
#include "events/requested_events.h"
#include "perf/attr.h"
#include "session/engine_choice.h"
#include "session/sampling_validation.h"
#include "support/fake/sysfs.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

const Words kCoreFormat{"format/event=config:0-7", "format/umask=config:8-15",
                        "format/ldlat=config1:0-15"};
const std::string kLoads = "events/mem-loads=event=0xcd,umask=0x1,ldlat=3";

class Pmus : public testing::Test {
 protected:
  Pmus() {
    for (int cpu = 0; cpu < 8; ++cpu)
      sysfs_.add_cpu(
          cpu, {fmt::format("physical_package_id={}", cpu / 4), fmt::format("core_id={}", cpu)});
  }

  const FakeSysfs& sysfs() const { return sysfs_; }

  void add_server() const {
    for (const int box : {0, 2, 10})
      sysfs_.add_pmu(fmt::format("uncore_imc_{}", box),
                     {fmt::format("type={}", 20 + box), "cpumask=0,4", "format/event=config:0-7",
                      "events/reads=event=4", "events/reads.scale=0.5", "events/ticks=event=1"});
    sysfs_.add_pmu("uncore_imc_free_running_0",
                   {"type=40", "cpumask=0,4", "format/event=config:0-7", "events/ticks=event=0xff",
                    "events/read=event=2"});
  }

  void add_hybrid() const {
    sysfs_.add_pmu("cpu_core", kCoreFormat + Words{"type=4", "cpus=0-3", kLoads,
                                                   "events/mem-loads-aux=event=0x03,umask=0x82"});
    sysfs_.add_pmu("cpu_atom",
                   kCoreFormat + Words{"type=10", "cpus=4-7",
                                       "events/mem-loads=event=0xd0,umask=0x5,ldlat=3"});
  }

  Plan plan(Request request) const {
    request.sysfs = sysfs_.path();
    return make_plan(request, requested_events(request));
  }

  // "name on pmu type:config:config1 cpus" for each.
  Words opens(const Request& request) const {
    Words lines;
    for (const PlannedOpen& open : list_planned_opens(plan(request)))
      lines.push_back(fmt::format("{} on {} {}:{:x}:{} {}", open.event, open.pmu, open.type,
                                  open.config[0], open.config[1], format_cpu_list(open.cpus)));
    return lines;
  }

  Words names(const Request& request) const {
    const Plan made = plan(request);
    Words found;
    for (const auto* events : {&made.events, &made.uncore})
      for (const Event& event : *events) found.push_back(event.name);
    return found;
  }

 private:
  FakeSysfs sysfs_;
};

TEST(CpuMask, HasCpuZeroInItsLastDigit) {
  EXPECT_EQ(format_cpu_list(parse_cpu_mask("80000001,0000000f")), "0-3,32,63");
}

TEST(CpuMask, IsRefusedRatherThanCutShort) {
  std::string highest = "80000000";
  for (int word = 1; word < kMaxCpus / 32; ++word) highest += ",0";
  EXPECT_EQ(format_cpu_list(parse_cpu_mask("0," + highest)), "8191");
  for (const std::string& text : {std::string("100000001"), "1," + highest})
    EXPECT_TRUE(contains(error_of([&] { parse_cpu_mask(text); }), "is not a mask of CPUs"));
}

TEST_F(Pmus, EverySpellingFindsAllUncoreInstancesAndScalesOnce) {
  add_server();
  for (const std::string text :
       {"reads", "READS", "uncore_imc/reads/", "imc/Reads/", "uncore_imc_*/reads/"}) {
    const Request request{.events = {text}, .target = {.kind = Target::Kind::kCommand}};
    EXPECT_EQ(opens(request),
              (Words{text + " on uncore_imc_0 20:4:0 0,4", text + " on uncore_imc_2 22:4:0 0,4",
                     text + " on uncore_imc_10 30:4:0 0,4"}));
    ASSERT_EQ(plan(request).uncore.size(), 1U);
    EXPECT_EQ(plan(request).uncore[0].scale, 0.5);
  }
  EXPECT_EQ(opens({.events = {"read"}}), Words{"read on uncore_imc_free_running_0 40:2:0 0,4"});
  EXPECT_EQ(opens({.events = {"uncore_imc_2/event=7/"}}).size(), 1U);
  EXPECT_TRUE(contains(error_of([&] { plan({.events = {"imc/reeds/"}}); }), "did you mean reads?"));
}

TEST_F(Pmus, OnlyInstancesOfOneUncorePmuAreMerged) {
  add_server();
  EXPECT_EQ(names({.events = {"ticks"}}),
            (Words{"ticks [uncore_imc]", "ticks [uncore_imc_free_running_0]"}));
  EXPECT_EQ(names({.events = {"imc/ticks/"}}), Words{"imc/ticks/"});
  EXPECT_EQ(names({.events = {"imc/ticks/"}, .merge = false}),
            (Words{"uncore_imc_0/ticks/", "uncore_imc_2/ticks/", "uncore_imc_10/ticks/"}));
}

TEST_F(Pmus, AGroupIsOpenedOnEachUncoreInstanceWithoutItsTaskEvents) {
  add_server();
  const Plan made =
      plan({.events = {"{cs,reads,imc/ticks/}"}, .target = {.cpus = {Cpu{4}, Cpu{5}}}});
  EXPECT_EQ(made.events.size(), 1U);
  ASSERT_EQ(uncore_pmu_groups(made).size(), 3U);
  for (const UncorePmuGroup& group : uncore_pmu_groups(made)) {
    EXPECT_EQ(group.cpu, Cpu{4});
    ASSERT_EQ(group.members.size(), 2U);
    EXPECT_EQ(group.members[0].part->type, group.members[1].part->type);
  }
}

TEST_F(Pmus, ANamedCpuSelectsTheNearestCpuOfTheCpumask) {
  add_server();
  sysfs().add_pmu("l3", {"type=50", "cpumask=0,2,4,6"});
  const auto cpus = [&](const char* event, const char* named) {
    return format_cpu_list(
        list_planned_opens(plan({.events = {event}, .target = {.cpus = parse_cpu_list(named)}}))
            .at(0)
            .cpus);
  };
  EXPECT_EQ(cpus("reads", "0,7"), "0,4");
  EXPECT_EQ(cpus("reads", "1-3"), "0");
  EXPECT_EQ(cpus("l3/config=1/", "3,5"), "2,4");
}

TEST_F(Pmus, OnAHybridCpuEachCoreTypeHasItsPmu) {
  add_hybrid();
  EXPECT_EQ(opens({.events = {"instructions,r1a8"}}),
            (Words{"instructions on cpu_atom 0:a00000001:0 4-7",
                   "instructions on cpu_core 0:400000001:0 0-3", "r1a8 on cpu_atom 10:1a8:0 4-7",
                   "r1a8 on cpu_core 4:1a8:0 0-3"}));
  EXPECT_EQ(opens({.events = {"{cs,cpu_core/event=1/}"}}),
            (Words{"cs on software 1:3:0 0-3", "cpu_core/event=1/ on cpu_core 4:1:0 0-3"}));
  EXPECT_EQ(opens({.events = {"cpu_core/cycles/"}}),
            Words{"cpu_core/cycles/ on cpu_core 0:400000000:0 0-3"});
  EXPECT_EQ(opens({.events = {"cycles"}, .target = {.cpus = {Cpu{5}}}, .merge = false}).size(), 1U);
  EXPECT_EQ(names({.events = {"{cycles,cs}"}, .merge = false}),
            (Words{"cycles [cpu_atom]", "cs [cpu_atom]", "cycles [cpu_core]", "cs [cpu_core]"}));
  EXPECT_TRUE(
      contains(error_of([&] { plan({.events = {"{cpu_core/event=1/,cpu_atom/event=1/}"}}); }),
               "shares no CPU"));
}

TEST_F(Pmus, AGenericEventStaysOnItsCoreType) {
  add_hybrid();
  EXPECT_EQ(opens({.events = {"cpu_atom/cycles,cpu-cycles/"}}),
            Words{"cpu_atom/cycles,cpu-cycles/ on cpu_atom 0:a00000000:0 4-7"});
  EXPECT_EQ(opens({.events = {"cycles/config=1/"}}),
            (Words{"cycles/config=1/ on cpu_atom 0:a00000001:0 4-7",
                   "cycles/config=1/ on cpu_core 0:400000001:0 0-3"}));
  EXPECT_TRUE(contains(error_of([&] { plan({.events = {"cycles/config=0x400000000/"}}); }),
                       "too large for 'config'"));
}

TEST_F(Pmus, AGenericEventTakesNoPartOfAnotherCode) {
  sysfs().add_pmu("cpu", kCoreFormat + Words{"type=4", kLoads});
  // The first would count instructions, and the second would drop its mask.
  for (const char* text : {"cpu/cycles,event=1/", "cpu/umask=1,cycles/", "cpu/cycles,r1/",
                           "cpu/cycles,mem-loads/", "mem-loads/cycles/", "cpu/cycles,branches/"})
    EXPECT_TRUE(contains(error_of([&] { plan({.events = {text}}); }), "is a whole event")) << text;
  EXPECT_EQ(opens({.events = {"cpu/cycles,umask=0,name=c/"}}), Words{"c on cpu 0:0:0 0-7"});
}

TEST_F(Pmus, SampledLoadsGetALatencyAndTheLeaderOfTheirPmu) {
  add_hybrid();
  EXPECT_EQ(opens({.sampling = true, .weights = true}),
            (Words{"mem-loads on cpu_atom 10:5d0:30 4-7", "mem-loads-aux on cpu_core 4:8203:0 0-3",
                   "mem-loads on cpu_core 4:1cd:30 0-3"}));
  EXPECT_EQ(opens({.events = {"mem-loads/ldlat=99/"}, .sampling = true}).at(0),
            "mem-loads/ldlat=99/ on cpu_atom 10:5d0:99 4-7");
  EXPECT_EQ(opens({.events = {"{cpu_core/mem-loads-aux/,cpu_core/mem-loads/}:P"}, .sampling = true})
                .size(),
            2U);
  EXPECT_EQ(opens({.events = {"cpu_core/mem-loads/"}}),
            Words{"cpu_core/mem-loads/ on cpu_core 4:1cd:3 0-3"});
}

TEST_F(Pmus, SampledLoadsArePreciseAndNeverBatched) {
  sysfs().add_pmu("cpu", kCoreFormat + Words{"type=4", kLoads});
  const Plan made = plan({.events = {"mem-loads,mem-loads:pp"},
                          .target = {.kind = Target::Kind::kCommand},
                          .sampling = true,
                          .rate = SampleRate{SampleRate::Kind::kPeriod, 1000}});
  EXPECT_TRUE(made.events.at(0).modifiers.max_precise);
  EXPECT_EQ(preferred_engine({}, made), "percpu");
  EXPECT_EQ(sample_fields(made),
            PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC);

  const perf_event_attr attr = make_attr(made.events.at(1), {.sample = true}, true);
  EXPECT_EQ(attr.precise_ip, 2U);
  EXPECT_EQ(attr.wakeup_events, 1U);
  EXPECT_FALSE(attr.watermark);
}

TEST_F(Pmus, OnAmdLoadsComeFromIbs) {
  EXPECT_TRUE(contains(error_of([&] { plan({.events = {"mem-loads"}, .sampling = true}); }),
                       "PEBS or AMD's IBS"));
  sysfs().add_pmu("ibs_op", {"type=11"});
  const Request request{.events = {"mem-loads/period=1000/"}, .sampling = true};
  EXPECT_EQ(opens(request), Words{"mem-loads/period=1000/ on ibs_op 11:0:0 0-7"});
  const perf_event_attr attr = make_attr(plan(request).events.at(0), {.sample = true}, true);
  EXPECT_EQ(attr.sample_period, 992U);
  EXPECT_FALSE(attr.exclude_guest || attr.exclude_hv || attr.precise_ip != 0);
  EXPECT_TRUE(
      contains(error_of([&] { plan({.events = {"mem-loads"}}); }), "use `perftally record`"));
}

TEST_F(Pmus, OnlyRatesNearTheKernelsLimitNeedACountingCopy) {
  const auto invites = [&](const char* text) {
    return may_be_throttled(plan({.events = {text}, .sampling = true}).events.at(0), 100'000);
  };
  for (const char* text : {"cpu-clock/period=10000/", "cycles/period=1000/", "cycles/freq=90000/"})
    EXPECT_TRUE(invites(text)) << text;
  for (const char* text : {"cpu-clock", "cycles", "cycles/period=10000000/", "faults/period=1/"})
    EXPECT_FALSE(invites(text)) << text;
}

}  // namespace
}  // namespace perftally::test
