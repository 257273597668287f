// Tests tracepoint wildcards and the tool events on the running kernel.
#include <unistd.h>

#include "support/product.h"

namespace perftally::test {
namespace {

using Wildcards = KernelTest;

TEST_F(Wildcards, EachMatchHasItsOwnCount) {
  // Each tracepoint takes some 40 ms to close, so these are few.
  const Result result = measure({"stat", "-e", "syscalls:sys_*_umas?,syscalls:sys_enter_[f]chdir"},
                                {"sh", "-c", "umask 1; umask 2; umask 3"})
                            .result();
  ASSERT_EQ(result.events.size(), 3U);
  // Some shells read the mask before they set it, which is two more calls each time.
  const std::int64_t calls = result.events.at("syscalls:sys_enter_umask").total;
  EXPECT_TRUE(calls == 3 || calls == 9) << calls;
  EXPECT_EQ(result.events.at("syscalls:sys_exit_umask").total, calls);
  EXPECT_EQ(result.events.at("syscalls:sys_enter_fchdir").total, 0);
}

using ToolEvents = KernelTest;

constexpr const char* kToolEvents = "duration_time,user_time,system_time";

TEST_F(ToolEvents, TellUserModeFromKernelMode) {
  const auto share_of_user = [](const Words& command) {
    const auto events = measure({"stat", "-e", kToolEvents}, command).result().events;
    const double user = events.at("user_time").scaled;
    return user / (user + events.at("system_time").scaled);
  };
  EXPECT_GT(share_of_user({"sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"}), 0.5);
  EXPECT_LT(share_of_user({"dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30"}), 0.5);
}

TEST_F(ToolEvents, OfARunningProcessBeginAtTheAttach) {
  Process idle({"sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; echo up; sleep 60"});
  idle.await_output("up");
  const Outcome outcome = run({kPerftally, "stat", "-e", kToolEvents, "-p",
                               std::to_string(idle.pid()), "--timeout", "50", "--format", "json"});
  const auto events = parse_result(outcome.err).events;
  EXPECT_GE(events.at("duration_time").total, 50'000'000);
  EXPECT_EQ(events.at("user_time").status, "counted");
  // The shell's fork of sleep may end a tick.
  EXPECT_LE(events.at("user_time").total, 1'000'000'000 / sysconf(_SC_CLK_TCK));
}

TEST_F(ToolEvents, OfWholeCpusHaveRowsByCpuAndNoneByThread) {
  const Result by_cpu =
      measure({"stat", "-a", "-A", "-e", kToolEvents}, workload({"spinners", "100"})).result();
  EXPECT_EQ(std::ssize(by_cpu.rows_of("user_time")), sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT_GT(by_cpu.events.at("user_time").total + by_cpu.events.at("system_time").total, 0);
  EXPECT_EQ(by_cpu.events.at("user_time").unattributed, 0);

  const Result by_thread =
      measure({"stat", "--per-thread", "-e", "faults,duration_time"}, {"true"}).result();
  const EventJson& duration = by_thread.events.at("duration_time");
  EXPECT_GT(duration.total, 0);
  EXPECT_EQ(duration.unattributed, duration.total);
}

TEST_F(ToolEvents, HaveNoSamples) {
  const Outcome outcome = run({kPerftally, "record", "-e", "user_time", "true"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_TRUE(contains(outcome.err, "use `perftally stat`"));
}

}  // namespace
}  // namespace perftally::test
