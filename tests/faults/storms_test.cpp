// Targets that fork, exec or die while perftally attaches and counts.
#include <unistd.h>

#include <csignal>

#include "faults/scenario.h"

namespace perftally::test {
namespace {

class Storms : public KernelTest, public testing::WithParamInterface<const char*> {
 protected:
  std::string forced_engine() const override { return GetParam(); }
  // The user engine runs `stat`, because its rows from `record` would be estimates.
  static Words attaching(const Process& target) {
    const bool samples = GetParam() != std::string("user");
    return (samples ? Words{"record", "-g"} : Words{"stat"}) +
           Words{"--engine", GetParam(), "-e", "page-faults", "-p", std::to_string(target.pid())};
  }
  // The BPF engines get fewer rounds, because they take longer to start.
  static int rounds() { return sweep_density() * (GetParam() == std::string("user") ? 20 : 2); }
};

TEST_P(Storms, AProcessThatForksAndExecsWithoutPauseIsFollowed) {
  constexpr int kPages = 5000;
  constexpr int kMaxExtraRounds = 50;
  int checked = 0;
  for (int round = 0; round < rounds() + (checked == 0 ? kMaxExtraRounds : 0); ++round) {
    Process target(
        workload({"exec-storm", std::to_string(kPages), round % 4 == 1 ? "leader" : "thread"}));
    target.await_output("ready");
    const Measurement run =
        measure(attaching(target), workload({"poke", std::to_string(target.pid())}));
    ASSERT_EQ(run.outcome.status, 0) << run.outcome.err;
    ASSERT_FALSE(is_running(target.pid())) << "the run ended before its target";
    const Truth survivor = parse_truth(target.wait().out).at(0);
    // An engine that opens events on each thread can lose the race, and must then warn of it.
    if (GetParam() != std::string("percpu") && contains(run.outcome.err, "too fast")) continue;
    ++checked;
    ASSERT_GE(run.result().events.at("page-faults").total, kPages) << round << run.outcome.err;
    if (run.result().engine == "user") continue;
    const std::int64_t faults = run.result().row("page-faults", survivor.tid).value;
    EXPECT_EQ(faults, survivor.end.faults);
  }
  EXPECT_GT(checked, 0) << "every attach warned that it may have missed threads";
}

TEST_P(Storms, ATargetThatIsKilledAtAnyMomentEndsTheRun) {
  const int moments = 4 * sweep_density();
  const int length_us = GetParam() == std::string("user") ? 12'000 : 240'000;
  for (int moment = 0; moment < moments; ++moment) {
    std::optional<Process> target(workload({"short", "1000000", "20", "4", "200"}));
    Process perftally(Words{kPerftally} + attaching(*target) +
                      Words{"--format", "json", "-o", "-"});
    usleep(static_cast<useconds_t>(length_us * moment / moments));
    target->send(SIGKILL);
    // In every second round the target is not reaped, and stays a zombie.
    if (moment % 2 == 0) target.reset();
    const Outcome outcome = wait_for_all(perftally);
    if (outcome.status == 0) {
      EXPECT_NO_THROW(parse_result(outcome.out));
      continue;
    }
    EXPECT_EQ(outcome.status, 125);
    EXPECT_TRUE(contains(outcome.err, "no running process"));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_P(Storms, ATargetThatIsKilledMidwayKeepsItsCounts) {
  const Process target({profiled("red"), "wait", "work", "3000", "wait"});
  target.await_output("ready");
  const Words killer{"sh", "-c",
                     R"sh(kill -USR1 $0; until [ "$(grep -c ready /proc/$0/fd/1)" = 2 ]; do :; done
                        kill -KILL $0; exec sleep 1000)sh",
                     std::to_string(target.pid())};
  const Measurement run = measure(attaching(target), killer);
  EXPECT_EQ(run.outcome.status, 0) << run.outcome.err;
  EXPECT_TRUE(faults_match_pages(run.result().events.at("page-faults").total, 3000, 3));
}

INSTANTIATE_TEST_SUITE_P(, Storms, testing::Values("inherit", "percpu", "user"),
                         [](const auto& engine) { return std::string(engine.param); });

}  // namespace
}  // namespace perftally::test
