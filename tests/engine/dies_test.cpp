// Tests rows by die on the running kernel, with a fake sysfs whose "uncore" counters are CPU
// clocks.
#include <unistd.h>

#include "support/fake/sysfs.h"
#include "support/product.h"

namespace perftally::test {
namespace {

class DieRows : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (sysconf(_SC_NPROCESSORS_ONLN) < 2) GTEST_SKIP() << "needs two CPUs";
    sysfs_.write("devices/system/cpu/online", "0-1");
    for (const int cpu : {0, 1})
      sysfs_.add_cpu(cpu, {"physical_package_id=7", "die_id=" + std::to_string(cpu)});
    for (const char* box : {"uncore_box_0", "uncore_box_1"})
      sysfs_.add_pmu(box, {"type=1", "cpumask=0-1", "events/beats=config=0",
                           "events/beats.scale=1e-9", "events/beats.unit=s"});
  }

  Measurement measure_there(const Words& options, const Words& command = {}) const {
    return measure(options, command, sysfs_.launcher());
  }

 private:
  FakeSysfs sysfs_;
};

TEST_F(DieRows, EachDieAddsUpItsUncorePmus) {
  for (const char* engine : {"auto", "user"}) {
    const Measurement run = measure_there({"stat", "--engine", engine, "-e", "beats", "--per-die",
                                           "-I", "700", "--interval-count", "2"});
    std::map<int, double> beats;
    double wall = 0;
    for (const Result& interval : run.results) {
      EXPECT_EQ(interval.engine, engine == std::string("auto") ? "uncore" : "user");
      wall += static_cast<double>(interval.duration_ns) / 1e9;
      for (const RowJson& row : interval.rows) {
        EXPECT_EQ(row.fields,
                  (std::set<std::string>{"event", "socket", "die", "value", "scaled", "samples"}));
        EXPECT_EQ(row.place.socket, 7);
        beats[row.place.die] += row.scaled;
      }
    }
    ASSERT_EQ(beats.size(), 2U);
    for (const auto& [die, seconds] : beats) EXPECT_NEAR(seconds / wall, 2, 0.1);
  }
}

TEST_F(DieRows, AThreadsCountsGoToTheDiesWhereItRan) {
  const Measurement run =
      measure_there({"stat", "--by", "thread,die", "-e", "faults,beats"},
                    Words{"taskset", "-c", "0,1"} + workload({"two-cpus", "1000"}));
  std::map<int, double> faults;
  for (const RowJson& row : run.result().rows_named("faults", "mover"))
    faults[row.place.die] = row.scaled;
  EXPECT_NEAR(faults[0], 1005, 5);
  EXPECT_NEAR(faults[1], 2005, 5);
  EXPECT_EQ(run.result().events.at("beats").unattributed, run.result().events.at("beats").total);
}

}  // namespace
}  // namespace perftally::test
