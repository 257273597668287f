// Each command under low limits on descriptors, memory and tasks.
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>

#include "faults/scenario.h"

namespace perftally::test {
namespace {

// Below some limit the dynamic linker fails, which is not perftally's error.
bool can_start_in(rlim_t bytes) {
  return run({kPerftally, "--version"}, with_limit(RLIMIT_AS, bytes)).status == 0;
}

class Limits : public ScenarioTest {
 protected:
  static bool fits_in(rlim_t bytes) {
    SCOPED_TRACE(bytes);
    if (!can_start_in(bytes)) return false;
    ScenarioRun attempt(GetParam(), {with_limit(RLIMIT_AS, bytes)});
    const Outcome& outcome = attempt.finish();
    if (attempt.scrape_failed()) return false;
    if (outcome.status == 0)
      attempt.expect_correct();
    else
      attempt.expect_error("memory");
    EXPECT_TRUE(outcome.status == 0 || contains(outcome.err, "`ulimit -v`")) << outcome.err;
    return outcome.status == 0;
  }
};

TEST_P(Limits, TooFewDescriptorsAreAnErrorWhoseHintWorks) {
  for (rlim_t max_value = 4; max_value < 100'000 && !HasFailure(); ++max_value) {
    SCOPED_TRACE(max_value);
    ScenarioRun attempt(GetParam(), {with_limit(RLIMIT_NOFILE, max_value)});
    const Outcome& outcome = attempt.finish();
    if (outcome.status == 0 && outcome.err.find("without counters") != std::string::npos) continue;
    if (outcome.status == 0) return attempt.expect_correct();
    attempt.expect_error("descriptors|open files");
    ASSERT_TRUE(contains(outcome.err, "`ulimit -n"));
    const int named = std::atoi(&outcome.err[outcome.err.rfind("`ulimit -n") + 10]);
    if (named == 0 || sweep_density() > 1) continue;
    ASSERT_GT(named, max_value);
    max_value = static_cast<rlim_t>(named) - 1;
  }
  FAIL() << "no limit was enough";
}

TEST_P(Limits, TooLittleMemoryIsAnErrorThatSaysSo) {
  const double step = std::pow(1.35, 1.0 / sweep_density());
  double bytes = 14e6;
  while (bytes < 4e9 && !HasFailure() && !fits_in(static_cast<rlim_t>(bytes))) bytes *= step;
  EXPECT_LT(bytes, 4e9);
}

INSTANTIATE_TEST_SUITE_P(, Limits, testing::ValuesIn(all_scenarios()), scenario_name);

// libdw checks only some of its allocations, and makes many for a program of many units.
TEST(LimitedReport, MemoryThatEndsInsideDwarfIsAnErrorAndLosesNoLine) {
  const TempDir folder;
  const std::string unit = folder / "unit.o";
  ASSERT_EQ(run({"g++", "-g", "-c", "-o", unit, folder.write("unit.cpp", "static int x;")}).status,
            0);
  const std::string job = folder / "job";
  const std::string twin = WORKLOAD_SOURCES "/twin/";
  const Outcome linked =
      run(Words{"g++", "-g", "-o", job, twin + "main.cpp", twin + "twin.cpp"} + Words(1500, unit));
  ASSERT_EQ(linked.status, 0) << linked.err;
  const Words report{kPerftally, "report", "--lines",
                     "--format", "folded", folder.write("data", recording_of(job, job))};
  for (rlim_t bytes = 16 << 20; bytes < 200 << 20; bytes += 3 << 19) {
    if (!can_start_in(bytes)) continue;
    const Outcome outcome = run(report, with_limit(RLIMIT_AS, bytes));
    if (outcome.status == 0) {
      EXPECT_TRUE(contains(outcome.out, "red_work (twin.cpp:")) << bytes;
      return;
    }
    ASSERT_EQ(outcome.status, 125) << bytes << outcome.err;
    ASSERT_TRUE(contains(outcome.err, "memory"));
  }
  FAIL() << "no limit was enough";
}

class LimitedRun : public KernelTest {};

TEST_F(LimitedRun, EndsMoreChildrenThanItHasDescriptors) {
  Process perftally({kPerftally, "stat", "-e", "cs", "sh", "-c",
                     "for i in $(seq 40); do sleep 1000 & done; echo ready; wait"},
                    with_limit(RLIMIT_NOFILE, 24));
  perftally.await_output("ready");
  perftally.send(SIGTERM);
  EXPECT_EQ(wait_for_all(perftally).status, 128 + SIGTERM);
}

TEST_F(LimitedRun, AtTheTaskLimitNamesTheLimit) {
  if (paranoid_level() > 2) GTEST_SKIP() << kNeedsParanoid2;
  const TempDir folder;
  std::filesystem::copy_file(kPerftally, folder / "perftally");
  // RLIMIT_NPROC counts all tasks of a user, so this test takes a uid of its own.
  const std::string user = std::to_string(2'000'000'000 + getpid());
  for (const char* limit : {"--nproc=1", "--nproc=2"}) {
    Process perftally({"setpriv", "--reuid", user, "--inh-caps=+perfmon", "--ambient-caps=+perfmon",
                       "prlimit", limit, folder / "perftally", "record", "--engine", "user",
                       "true"});
    const Outcome outcome = wait_for_all(perftally);
    EXPECT_EQ(outcome.status, 125);
    EXPECT_TRUE(contains(outcome.err, "`ulimit -u`"));
  }
}

}  // namespace
}  // namespace perftally::test
