// Hardware events on the kernel's real arm64 PMU driver, against loops of known length.
#include <numeric>

#include "base/strings.h"
#include "support/product.h"

namespace perftally::test {
namespace {

class Arm64Threads : public KernelTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, Arm64Threads, testing::Values("inherit", "percpu"),
                         [](const auto& test) { return std::string(test.param); });
class Arm64Totals : public KernelTest {};

const std::vector<std::int64_t> kLoops{50'000'000, 100'000'000, 200'000'000, 400'000'000};

// QEMU's counters advance with the instructions of every CPU, so all threads are pinned to one.
Measurement measure_loops(const Words& options) {
  Words command = Words{"taskset", "-c", "1"} + workload({"loops"});
  for (const std::int64_t length : kLoops) command.push_back(std::to_string(length));
  return measure(options, command);
}

const Truth& loop_thread(const Measurement& run, std::size_t at) {
  return run.thread("loop" + std::to_string(at));
}

// The PMU has six counters that can count instructions.
std::string twelve_events() {
  Words events;
  for (int index = 0; index < 12; ++index)
    events.push_back("instructions/name=i" + std::to_string(index) + "/u");
  return join(events, ",");
}

void expect_half_of_the_time_each(const Result& result) {
  EXPECT_EQ(result.events.size(), 12U);
  for (const auto& [name, event] : result.events)
    EXPECT_NEAR(static_cast<double>(event.running_ns) / static_cast<double>(event.enabled_ns), 0.5,
                0.1)
        << name;
}

// Scaling assumes a steady rate, which holds only inside a loop. An instruction takes 1 ns in the
// VM, so an estimate may be off by the time spent outside the loop.
void expect_estimate(double scaled, std::int64_t length, std::int64_t cpu_ns) {
  EXPECT_LT(cpu_ns - length, length * 3 / 100);
  EXPECT_NEAR(scaled, static_cast<double>(length), static_cast<double>(cpu_ns - length));
}

TEST_P(Arm64Threads, EachHasTheInstructionsOfItsLoop) {
  const Measurement run =
      measure_loops({"record", "--engine", GetParam(), "-e", "{cycles,instructions}:uS"});
  for (std::size_t at = 0; at < kLoops.size(); ++at) {
    const RowJson& row = run.result().row("instructions", loop_thread(run, at).tid);
    const auto length = static_cast<double>(kLoops[at]);
    EXPECT_NEAR(static_cast<double>(row.value), length, length * 0.005) << row.comm;
  }

  const EventJson& instructions = run.result().events.at("instructions");
  EXPECT_EQ(instructions.running_ns, instructions.enabled_ns);
  EXPECT_EQ(instructions.unattributed, 0);
  EXPECT_GT(run.result().events.at("cycles").samples, 100);
  EXPECT_EQ(run.result().engine, GetParam());
  EXPECT_EQ(run.result().lost(), 0);
}

TEST_P(Arm64Threads, MultiplexedRowsAreScaledToTheirLoops) {
  const Measurement run =
      measure_loops({"stat", "--engine", GetParam(), "--per-thread", "-e", twelve_events()});
  expect_half_of_the_time_each(run.result());
  for (const auto& [name, event] : run.result().events) {
    for (std::size_t at = 0; at < kLoops.size(); ++at) {
      const Truth& truth = loop_thread(run, at);
      SCOPED_TRACE(name + " of " + truth.role);
      expect_estimate(run.result().row(name, truth.tid).scaled, kLoops[at], truth.end.cpu_ns);
    }
  }
  EXPECT_EQ(run.result().lost(), 0);
}

TEST_F(Arm64Totals, MultiplexedTotalsAreScaledToAllTheLoops) {
  const Measurement run = measure_loops({"stat", "-e", twelve_events()});
  expect_half_of_the_time_each(run.result());
  for (const auto& [name, event] : run.result().events) {
    SCOPED_TRACE(name);
    expect_estimate(event.scaled, std::reduce(kLoops.begin(), kLoops.end()), event.enabled_ns);
  }
}

// libpfm does not know QEMU's processor. The table prefix keeps sysfs's inst_retired from matching.
TEST_F(Arm64Totals, AVendorsNameCountsTheInstructionsOfALoop) {
  const char* name = "arm_n1::INST_RETIRED:u";
  const Measurement run =
      measure({"stat", "-e", name},
              Words{"taskset", "-c", "1"} + workload({"loops", std::to_string(kLoops.back())}),
              {"env", "LIBPFM_FORCE_PMU=arm_n1"});
  const auto length = static_cast<double>(kLoops.back());
  EXPECT_NEAR(run.result().events.at(name).scaled, length, length * 0.02);
}

}  // namespace
}  // namespace perftally::test
