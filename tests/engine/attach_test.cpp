// Tests -p and -t on processes that create threads before, during and after the attach.
#include <csignal>

#include "base/files.h"
#include "support/product.h"

namespace perftally::test {
namespace {

class Attach : public ExactTest {};
INSTANTIATE_TEST_SUITE_P(, Attach, testing::ValuesIn(exact_modes()), exact_mode_name);
class AttachTotals : public KernelTest {};

constexpr std::int64_t kPages = 300;

class WaitingTarget {
 public:
  explicit WaitingTarget(int new_threads = 0, int gap_us = 1000)
      : process_(workload({"attach-target", std::to_string(kPages), std::to_string(new_threads),
                           std::to_string(gap_us)})) {
    process_.await_output("ready");
  }

  std::string pid() const { return std::to_string(process_.pid()); }

  std::string worker() const {
    for (const std::string& tid : list_directory("/proc/" + pid() + "/task"))
      if (tid != pid()) return tid;
    return {};
  }

  // The command starts once perftally counts, and sets the target going.
  Measurement measure_with(const Words& options) {
    Measurement run = measure(options, workload({"poke", pid()}));
    run.truth = parse_truth(process_.wait().out);
    return run;
  }

 private:
  Process process_;
};

// It keeps creating threads until after the attach, which takes about a second in the lab's VM.
WaitingTarget growing_target() {
  return in_lab() ? WaitingTarget(50, 30'000) : WaitingTarget(400, 500);
}

void expect_counted_once(const Measurement& run) {
  for (const Truth& truth : run.truth) {
    const std::int64_t faults = run.result().row("page-faults", truth.tid).value;
    ASSERT_GE(faults, truth.end.faults - truth.start.faults) << truth.role;
    ASSERT_LE(faults, truth.end.faults) << truth.role;
  }
  EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0);
  EXPECT_EQ(run.result().lost(), 0);
  EXPECT_EQ(run.outcome.status, 0);
}

TEST_P(Attach, CountsFourWorkersAndAFifthThatStartsLater) {
  WaitingTarget target;
  const Measurement run = target.measure_with(options({"-p", target.pid()}));
  ASSERT_EQ(run.truth.size(), 5U);
  expect_counted_once(run);
  EXPECT_EQ(run.result().rows_of("page-faults").size(), 6U);
}

TEST_P(Attach, CountsThreadsCreatedDuringTheAttachOnce) {
  WaitingTarget target = growing_target();
  const Measurement run = target.measure_with(options({"-p", target.pid()}));
  EXPECT_GT(run.truth.size(), 10U);
  expect_counted_once(run);
}

TEST_P(Attach, ToOneThreadCountsItAloneAndEndsWithIt) {
  WaitingTarget target;
  const std::string tid = target.worker();
  const Measurement run = target.measure_with(options({"-t", tid}));
  ASSERT_EQ(run.result().rows_of("page-faults").size(), 1U);
  EXPECT_NEAR(static_cast<double>(run.result().row("page-faults", std::stoi(tid)).value),
              kPages + 3, 3);
}

TEST_P(Attach, ASleepingTargetIsNotCounted) {
  const Process sleeper(workload({"linger", "1"}));
  sleeper.await_output("ready");
  await("sleep", [&] {
    return read_file("/proc/" + std::to_string(sleeper.pid()) + "/stat").find(") S ") !=
           std::string::npos;
  });
  const Measurement run =
      measure(options({"-p", std::to_string(sleeper.pid()), "--timeout", "50"}), {});
  EXPECT_EQ(run.result().events.at("page-faults").status, "not counted");
  EXPECT_TRUE(run.result().rows.empty());
  EXPECT_TRUE(is_running(sleeper.pid()));
}

TEST_P(Attach, ThreadsThatOutliveTheRunAreCountedToItsEnd) {
  const Process busy(churn(1'000'000, 4));
  const Measurement run =
      measure(options({"-p", std::to_string(busy.pid()), "--timeout", "300"}), {});
  EXPECT_GT(run.result().rows_of("page-faults").size(), 10U);
  if (run.outcome.err.find("clean attach") == std::string::npos) {
    EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0);
  }
}

void expect_thread_followed_through_exec(const Words& options) {
  const Process target(workload({"exec-when-poked", "1000", "5000"}));
  const std::string tid = std::to_string(std::stoi(target.await_output("ready")));
  const Measurement run =
      measure(options + Words{"-t", tid}, workload({"poke", std::to_string(target.pid())}));
  ASSERT_EQ(run.result().rows_of("page-faults").size(), 1U);
  EXPECT_NEAR(static_cast<double>(run.result().rows_named("page-faults", "after-exec").at(0).value),
              6150, 150);
  EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0);
}

TEST_P(Attach, FollowsAThreadWhoseExecChangesItsTid) {
  expect_thread_followed_through_exec(options());
}

TEST_F(AttachTotals, TheUserEngineFollowsAThreadWhoseExecChangesItsTid) {
  expect_thread_followed_through_exec(
      {"stat", "--engine", "user", "--per-thread", "-e", "page-faults"});
}

// With every open delayed, each attempt to attach races with a new thread, unless the machine is so
// busy that the target does not run meanwhile.
TEST_F(AttachTotals, AnAttachThatMayHaveMissedThreadsMarksTheTotalIncomplete) {
  const TempDir directory;
  const Words slow{"strace", "-o", directory / "trace", "-e",
                   "inject=perf_event_open:delay_exit=10000"};
  for (const std::string engine : {"inherit", "user"}) {
    if (engine == "inherit" && !inherit_is_exact()) continue;
    bool warned = false;
    for (int attempt = 0; attempt < 5 && !warned; ++attempt) {
      const WaitingTarget target(1000, 20'000);
      const Measurement run = measure(
          {"stat", "--engine", engine, "-e", "page-faults", "-p", target.pid(), "--timeout", "10"},
          {}, slow);
      warned = bool{contains(run.outcome.err, "may be left out")};
      EXPECT_EQ(run.result().events.at("page-faults").fields.contains("incomplete"), warned)
          << engine;
    }
    EXPECT_TRUE(warned) << engine;
  }
}

TEST_P(Attach, AProcessForkedDuringTheAttachIsCountedWholeOrNotAtAll) {
  const Process target(
      workload({"forker", std::to_string(scaled_for_lab(200)), in_lab() ? "8000" : "2000"}));
  target.await_output("ready");
  const Measurement run =
      measure(options({"-p", std::to_string(target.pid()), "--timeout", "200"}), {});
  EXPECT_GT(run.result().events.at("page-faults").total, 1000);
  EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0);
}

TEST_F(AttachTotals, AGroupOpensWhileThreadsComeAndGo) {
  const Process busy(Words{"taskset", "-c", "0"} + workload({"short", "1000000", "0", "2"}));
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Measurement run =
        measure({"stat", "--engine", "user", "-e", "{task-clock,faults,cs,migrations}", "-p",
                 std::to_string(busy.pid()), "--timeout", "10"},
                {});
    ASSERT_EQ(run.outcome.status, 0) << run.outcome.err;
    ASSERT_EQ(run.result().lost(), 0);
  }
}

TEST_F(AttachTotals, WithFewDescriptorsAutoTakesTheEngineThatFits) {
  const Process target(workload({"forker", "2000", "2000"}));
  target.await_output("ready");
  for (const char* command : {"record", "stat"}) {
    const Measurement run = measure(
        {command, "-e", "page-faults", "-p", std::to_string(target.pid()), "--timeout", "50"}, {},
        {"prlimit", "--nofile=1000"});
    EXPECT_EQ(run.result().engine, "percpu");
  }
}

TEST_F(AttachTotals, HoldEveryThreadOnce) {
  for (const char* engine : {"auto", "user"}) {
    WaitingTarget target = growing_target();
    const Measurement run =
        target.measure_with({"stat", "--engine", engine, "-e", "page-faults", "-p", target.pid()});
    std::int64_t least = 0;
    std::int64_t most = 0;
    for (const Truth& truth : run.truth) {
      least += truth.end.faults - truth.start.faults;
      most += truth.end.faults;
    }
    // The main thread makes about two faults for each thread that it starts.
    const auto own = static_cast<std::int64_t>(run.truth.size()) * 3 + 50;
    EXPECT_GE(run.result().events.at("page-faults").total, least) << engine;
    EXPECT_LE(run.result().events.at("page-faults").total, most + own) << engine;
  }
}

TEST_F(AttachTotals, TheUserEngineNamesThreadsThatWereThereBefore) {
  WaitingTarget target;
  const Measurement run = target.measure_with(
      {"stat", "--engine", "user", "--per-thread", "-e", "page-faults", "-p", target.pid()});
  expect_counted_once(run);
  EXPECT_EQ(run.result().rows_named("page-faults", "worker").size(), 4U);
}

TEST_F(AttachTotals, SeveralProcessesAreAllCountedAndARepeatOnce) {
  const Process first(workload({"ratio", "migrating"}));
  const Process second(workload({"ratio", "migrating"}));
  const std::string a = std::to_string(first.pid());
  const std::string b = std::to_string(second.pid());
  const Measurement run = measure(
      {"stat", "--by", "process", "-e", "task-clock", "-p", a + " " + b + "\n", "-p", a}, {});
  EXPECT_EQ(run.result().rows.size(), 2U);
  EXPECT_FALSE(is_running(first.pid()) || is_running(second.pid()))
      << "it ends with the last target";
}

}  // namespace
}  // namespace perftally::test
