// Sends signals to perftally and to its target, at all stages from start to end.
#include <unistd.h>

#include <csignal>

#include "base/clock.h"
#include "faults/scenario.h"

namespace perftally::test {
namespace {

void sleep_ns(std::uint64_t ns) {
  usleep(static_cast<useconds_t>(ns / 1000));
}

// Returns 0 if the process has no child.
pid_t first_child_of(pid_t pid) {
  const std::string id = std::to_string(pid);
  return std::atoi(read_file("/proc/" + id + "/task/" + id + "/children").c_str());
}

class SignalTiming : public ScenarioTest {};

// The signals are spread over the length of an undisturbed run.
TEST_P(SignalTiming, SigintAndSigtermLeaveWholeResultsOrNone) {
  const std::uint64_t began_ns = now_ns();
  ScenarioRun(GetParam()).finish();
  const std::uint64_t length_ns = now_ns() - began_ns;
  const auto moments = 4 * static_cast<std::uint64_t>(sweep_density());
  for (std::uint64_t moment = 0; moment < moments; ++moment) {
    const int signal = moment % 2 == 0 ? SIGINT : SIGTERM;
    ScenarioRun attempt(GetParam());
    sleep_ns(length_ns * (2 * moment + 1) / (2 * moments));
    attempt.process().send(signal);
    const Outcome& outcome = attempt.finish();
    if (outcome.status != 0) {
      EXPECT_EQ(outcome.status, 128 + signal) << outcome.err;
    }
    attempt.expect_complete_or_unchanged();
  }
}

TEST_P(SignalTiming, SigstopAtEveryStageChangesNoResult) {
  for (int round = 0; round < sweep_density(); ++round) {
    ScenarioRun attempt(GetParam());
    const pid_t pid = attempt.process().pid();
    // Every second stop includes the command. The loop is bounded because `serve` never ends.
    for (int stop = 0; stop < 150 && is_running(pid); ++stop) {
      const pid_t whom = stop % 2 == 0 || kill(-pid, 0) != 0 ? pid : -pid;
      kill(whom, SIGSTOP);
      usleep(500);
      kill(whom, SIGCONT);
      usleep(1000);
    }
    attempt.finish();
    attempt.expect_correct();
  }
}

INSTANTIATE_TEST_SUITE_P(, SignalTiming, testing::ValuesIn(all_scenarios()), scenario_name);

class StoppedRun : public ExactTest {};

TEST_P(StoppedRun, ThreadsThatExitWhilePerftallyIsStoppedKeepTheirRows) {
  const Measurement run = measure(
      options(),
      {"sh", "-c", R"(kill -STOP $PPID; "$0" short 2000 20 4; kill -CONT $PPID)", kWorkload});
  ASSERT_EQ(run.outcome.status, 0) << run.outcome.err;
  const std::vector<RowJson> rows = run.result().rows_named("page-faults", "short");
  EXPECT_EQ(rows.size(), 2000U);
  for (const RowJson& row : rows) ASSERT_GE(row.value, 20);
  EXPECT_EQ(run.result().events.at("page-faults").unattributed, 0);
}

TEST_P(StoppedRun, AStoppedCommandStillEndsWithAllBelowIt) {
  const TempDir folder;
  Process perftally(Words{kPerftally} + options({"-o", folder / "out.json", "--format", "json"}) +
                    Words{"sh", "-c", "\"$0\" linger 500; true", kWorkload});
  const pid_t lingerer = std::stoi(perftally.await_output("\n").substr(6));
  kill(lingerer, SIGSTOP);
  kill(first_child_of(perftally.pid()), SIGSTOP);
  perftally.send(SIGTERM);
  EXPECT_EQ(wait_for_all(perftally).status, 128 + SIGTERM);
  EXPECT_GE(parse_result(read_file(folder / "out.json")).row("page-faults", lingerer).value, 500);
}

// The child waits for the BPF programs to load, which leaves time to signal it before its exec.
TEST_P(StoppedRun, ACommandThatIsStoppedOrKilledBeforeItsExecHoldsNothingUp) {
  for (const int signal : {SIGSTOP, SIGKILL}) {
    Process perftally(Words{kPerftally} + options({"--timeout", "50", "sleep", "1000"}));
    pid_t child = 0;
    while (child == 0 && is_running(perftally.pid())) child = first_child_of(perftally.pid());
    if (child != 0) kill(child, signal);
    const Outcome outcome = wait_for_all(perftally);
    EXPECT_TRUE(outcome.status == 0 || outcome.status == 128 + signal) << outcome.err;
  }
}

INSTANTIATE_TEST_SUITE_P(, StoppedRun, testing::ValuesIn(exact_modes()), exact_mode_name);

class Termination : public KernelTest {};

TEST_F(Termination, ACommandThatForksWithoutPauseLeavesNoChild) {
  const char* storm = R"(spawn() { for i in $(seq 300); do sleep 1000 & done; wait; }
      spawn & echo ready; spawn)";
  Process perftally({kPerftally, "stat", "-e", "cs", "sh", "-c", storm});
  perftally.await_output("ready");
  perftally.send(SIGTERM);
  EXPECT_EQ(wait_for_all(perftally).status, 128 + SIGTERM);
}

TEST_F(Termination, WhatACommandStartsAsItEndsIsEndedToo) {
  const TempDir folder;
  Process perftally({kPerftally, "stat", "-e", "cs", "sh", "-c",
                     R"(trap '"$0" wait >"$1" & until [ -s "$1" ]; do :; done; exit 3' TERM
                        echo ready; while :; do sleep 0.01; done)",
                     profiled("red"), folder / "began"});
  perftally.await_output("ready");
  perftally.send(SIGTERM);
  EXPECT_EQ(wait_for_all(perftally).status, 3);
}

TEST_F(Termination, AChildThatPerftallyInheritedIsLeftAlone) {
  Process perftally(
      {"sh", "-c", R"(sleep 1000 & echo $!; exec "$0" stat --timeout 10 sleep 1000)", kPerftally});
  const pid_t unrelated = std::stoi(perftally.await_output("\n"));
  EXPECT_EQ(perftally.wait().status, 0);
  usleep(50'000);
  EXPECT_TRUE(is_running(unrelated));
  kill(unrelated, SIGKILL);
}

TEST_F(Termination, WhatAnInheritedChildLeavesBehindMeanwhileIsLeftAlone) {
  const TempDir folder;
  const char* script = R"sh(cd "$1"
      (until [ -e ending ]; do sleep 0.01; done; (sleep 1000 & echo $! stranger); : >left) &
      exec "$0" stat -e cs sh -c 'trap ": >ending" TERM; sleep 1000 & echo $! own
                                  until [ -e left ]; do sleep 0.01; done')sh";
  Process perftally({"sh", "-c", script, kPerftally, folder.path()});
  const pid_t own = std::stoi(perftally.await_output("own\n"));
  perftally.send(SIGTERM);
  const std::string said = perftally.await_output("stranger");
  const pid_t unrelated = std::stoi(said.substr(said.find('\n')));
  perftally.wait();
  await("the command's child to end", [&] { return !is_running(own); });
  usleep(50'000);
  EXPECT_TRUE(is_running(unrelated));
  kill(unrelated, SIGKILL);
}

}  // namespace
}  // namespace perftally::test
