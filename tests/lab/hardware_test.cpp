// Core PMUs that have too few counters, are hybrid or are throttled, against the module's known
// rates.
#include <algorithm>

#include "lab/guest.h"

namespace perftally::test {
namespace {

class Hardware : public GuestTest {};

double ratio(const Result& result, const std::string& event, const std::string& other) {
  return result.events.at(event).scaled / result.events.at(other).scaled;
}

TEST_F(Hardware, AnEventThatNeverGetsACounterIsNotCounted) {
  load_module();
  const Process rival({kPerftally, "stat", "-a", "-I", "1000", "-o", "-", "-e",
                       "{cycles,cycles,cycles,cycles}:D,{clockticks,clockticks}:D", "--engine",
                       "user"});
  rival.await_output("cycles");
  for (const Words& options : {Words{"--engine", "user"}, Words{"--per-thread"}}) {
    const Measurement run =
        measure(Words{"stat", "-e", "instructions,cas_count_read,faults"} + options,
                workload({"spinners", "10"}));
    for (const char* name : {"instructions", "cas_count_read"}) {
      const EventJson& event = run.result().events.at(name);
      EXPECT_EQ(event.status, "not counted");
      EXPECT_GT(event.enabled_ns, 0);
      EXPECT_FALSE(event.fields.contains("total") || event.fields.contains("scaled"));
      EXPECT_TRUE(run.result().rows_of(name).empty());
      EXPECT_TRUE(contains(run.outcome.err, std::string(name) + " got no counter"));
    }
    EXPECT_EQ(run.result().events.at("faults").status, "counted");
  }
  EXPECT_TRUE(
      contains(measure({"stat", "-e", "instructions:D"}, {"true"}).outcome.err, "got no counter"));
}

// In four multiplexing time slices, the group that fills the PMU runs once, and the others one to
// three times. The emulator may run another CPU for a 4 ms tick between reading a count and its
// time, so even the shortest share must be much longer than that.
TEST_F(Hardware, EachEventIsScaledByItsOwnTimesAndAMigratingThreadOnlyOnce) {
  load_module();
  const std::string events =
      "task-clock,{cycles,r1,r2,r3},cycles/name=a/,cycles/name=b/,cycles/name=c/";
  for (const Words& keys : {Words{}, Words{"--per-thread"}, Words{"-A", "--engine", "user"}}) {
    SCOPED_TRACE(testing::PrintToString(keys));
    const Measurement run =
        measure(Words{"stat", "-e", events} + keys, workload({"hopper", "2", "400"}));
    const Result& result = run.result();
    std::set<double> shares;
    for (const char* name : {"cycles", "a", "b", "c"}) {
      const EventJson& event = result.events.at(name);
      shares.insert(static_cast<double>(event.running_ns) / static_cast<double>(event.enabled_ns));
      EXPECT_NEAR(ratio(result, name, "task-clock"), 1, 0.02) << name;
      if (keys != Words{"--per-thread"}) continue;
      const Truth& truth = run.thread("hopper");
      EXPECT_NEAR(result.row(name, truth.tid).scaled / static_cast<double>(truth.end.cpu_ns), 1,
                  0.02);
    }
    EXPECT_NEAR(*shares.begin(), 0.25, 0.06);
    EXPECT_NEAR(*shares.rbegin(), 0.75, 0.06);
  }
}

TEST_F(Hardware, AGroupThatIsTooLargeIsAnErrorUnlessItIsWeak) {
  load_module();
  for (const char* group : {"{cycles,r1,r2,r3,r4}", "{clockticks,cas_count_read,lab/event=4/}"}) {
    const Outcome outcome = run({kPerftally, "stat", "-e", group, "true"});
    EXPECT_EQ(outcome.status, 125);
    EXPECT_TRUE(contains(outcome.err, "cannot be in one group"));
    EXPECT_TRUE(contains(outcome.err, ":W"));
  }
  const Measurement run =
      measure({"stat", "-e", "task-clock,{cycles,r1,r2,r3,r4}:W"}, workload({"spinners", "200"}));
  EXPECT_TRUE(contains(run.outcome.err, "so it was split"));
  EXPECT_NEAR(ratio(run.result(), "cycles", "task-clock"), 1, 0.02);
  EXPECT_NEAR(ratio(run.result(), "r4", "task-clock"), 0.001, 0.00002);
}

// The hopper spends as long on each of the CPUs, of which the last four count half as fast.
TEST_F(Hardware, OnAHybridCpuAnEventCountsOnBothCoreTypes) {
  load_module({"model=hybrid"});
  const Words job = workload({"hopper", "8", "10"});
  for (const std::string& engine : sampling_engines()) {
    SCOPED_TRACE(engine);
    const Result result = measure({"record", "--engine", engine, "--by", "cpu", "-e",
                                   "{cycles,cpu-clock}:S,bus-cycles"},
                                  job)
                              .result();
    std::map<int, double> clocks;
    for (const RowJson& row : result.rows_of("cpu-clock")) clocks[row.cpu] = row.scaled;
    ASSERT_EQ(result.rows_of("cycles").size(), 8U);
    for (const RowJson& row : result.rows_of("cycles")) {
      EXPECT_NEAR(row.scaled / clocks.at(row.cpu), row.cpu < 4 ? 1 : 0.5, 0.02) << row.cpu;
      EXPECT_GT(row.samples, 0);
    }
    EXPECT_EQ(result.rows_of("bus-cycles").size(), 4U) << "only the large cores have it";
    EXPECT_EQ(result.lost(), 0);
  }

  const Measurement apart = measure({"stat", "--no-merge", "-e", "cycles"}, job);
  const auto own = static_cast<double>(apart.thread("hopper").end.cpu_ns);
  for (const auto& [name, least] :
       {std::pair("cycles [cpu_core]", 0.45), {"cycles [cpu_atom]", 0.225}}) {
    const EventJson& event = apart.result().events.at(name);
    EXPECT_GT(event.scaled, least * own);
    EXPECT_NEAR(event.scaled / static_cast<double>(event.total), 1, 0.02)
        << "time on the other core type is no multiplexing";
  }
}

TEST_F(Hardware, ThrottledSamplingLeavesTheTotalsRightAndSaysSo) {
  load_module();
  set_sysctl("perf_event_max_sample_rate", 1000);
  for (const std::string& engine : sampling_engines()) {
    SCOPED_TRACE(engine);
    const Measurement run = measure({"record", "--engine", engine, "-c", "100000", "-e",
                                     "{cycles,instructions}:S,{cpu-clock,faults}:S"},
                                    workload({"spinners", "200"}));
    const Result& result = run.result();
    const auto own = static_cast<double>(run.thread("spinner").end.cpu_ns);
    EXPECT_GT(result.losses.at("throttles"), 10);
    EXPECT_GT(result.events.at("cpu-clock").scaled, 0.98 * own);
    EXPECT_NEAR(ratio(result, "cycles", "cpu-clock"), 1, 0.02);
    EXPECT_NEAR(ratio(result, "instructions", "cycles"), 2, 0.02);
    EXPECT_TRUE(contains(run.outcome.err, "kernel.perf_event_max_sample_rate"));
    EXPECT_FALSE(contains(run.outcome.err, "incomplete"));
  }

  const Measurement full = measure({"record", "-c", "100000", "-e", "{cycles,r1,r2,r3}:S"},
                                   workload({"spinners", "30"}));
  EXPECT_TRUE(contains(full.outcome.err, "totals are incomplete")) << "no counter is left to spare";
  for (const auto& [name, event] : full.result().events)
    EXPECT_TRUE(event.fields.contains("incomplete")) << name;
}

// As on AMD, the module's precise cycles go to its IBS, which counts only nine tenths of them.
TEST_F(Hardware, ATotalComesFromTheCorePmuWhereIbsTakesTheSamples) {
  load_module({"model=ibs"});
  const Words job = workload({"spinners", "100"});
  for (const std::string& engine : sampling_engines()) {
    const Result result =
        measure({"record", "--engine", engine, "-e", "cycles:P,task-clock"}, job).result();
    EXPECT_NEAR(ratio(result, "cycles:P", "task-clock"), 1, 0.02) << engine;
    EXPECT_GT(result.events.at("cycles:P").samples, 50) << engine;
    EXPECT_FALSE(result.events.at("cycles:P").fields.contains("estimate")) << engine;
  }
  const Result own = measure({"record", "-e", "ibs_op//"}, job).result();
  EXPECT_TRUE(own.events.at("ibs_op//").fields.contains("estimate"));
}

// An idle CPU has no ticks, so the kernel throttles a clock there at any rate.
TEST_F(Hardware, AClockThatLeadsHardwareEventsLosesNoTimeOnIdleCpus) {
  load_module();
  set_sysctl("perf_event_max_sample_rate", 2500);
  const auto record = [](const char* engine, const char* group) {
    return measure({"record", "-C", "6", "--engine", engine, "--by", "cpu", "-F", "100", "-e",
                    group, "--timeout", "2000"},
                   {});
  };
  for (const char* engine : {"percpu", "user"}) {
    const Result result = record(engine, "{cpu-clock,cycles}:S").result();
    for (const auto& [name, event] : result.events)
      EXPECT_NEAR(event.scaled / static_cast<double>(result.duration_ns), 1, 0.02)
          << engine << name;
  }
  // No counter is left for a copy. Only percpu can sample the clock apart all the same.
  const char* full =
      "{cpu-clock,cycles/period=10000000000/,r1/period=10000000/,r2/period=10000000/}";
  const Result apart = record("percpu", full).result();
  EXPECT_NEAR(apart.events.at("cpu-clock").scaled / static_cast<double>(apart.duration_ns), 1,
              0.02);
  EXPECT_FALSE(apart.events.at("cpu-clock").fields.contains("incomplete"));
  EXPECT_TRUE(record("user", full).result().events.at("cpu-clock").fields.contains("incomplete"));
}

}  // namespace
}  // namespace perftally::test
