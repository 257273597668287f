// What perftally does for users other than root.
#include <unistd.h>

#include <filesystem>

#include "support/product.h"

namespace perftally::test {
namespace {

// Other users may be unable to read the build directory, so they run copies of the programs.
class Unprivileged : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (paranoid_level() != 2) GTEST_SKIP() << kNeedsParanoid2;
    std::filesystem::copy(kPerftally, folder_ / "perftally");
    std::filesystem::copy(kWorkload, folder_ / "workload");
  }

  Outcome as_nobody(const Words& words, const std::string& capabilities = "-all") const {
    return run(test::as_nobody(capabilities) + Words{folder_ / "perftally"} + words);
  }

  Measurement fork_as_nobody(const Words& words, const std::string& capabilities = "-all") const {
    const Outcome outcome = as_nobody(
        words + Words{"--format", "json", "-o", "-", folder_ / "workload", "fork", "5000"},
        capabilities);
    return {outcome,
            {parse_result(outcome.out.substr(outcome.out.find('{')))},
            parse_truth(outcome.out)};
  }

 private:
  TempDir folder_;
};

TEST_F(Unprivileged, AnOrdinaryUserIsWarnedOfEachFallback) {
  const Measurement run = fork_as_nobody({"record", "-e", kGroup});
  EXPECT_EQ(run.result().engine, "user");
  EXPECT_TRUE(contains(run.outcome.err, "falling back to the user engine"));
  EXPECT_TRUE(contains(run.outcome.err, "CAP_BPF"));
  EXPECT_TRUE(contains(run.outcome.err, "user mode only (:u)"));
  EXPECT_TRUE(contains(run.outcome.err, "kernel.perf_event_paranoid=1"));
  EXPECT_GT(run.result().events.at("page-faults").total, 5000);
  EXPECT_TRUE(run.result().events.at("page-faults").fields.contains("user_only"));
  EXPECT_FALSE(run.result().events.at("cpu-clock").fields.contains("user_only"));
  EXPECT_EQ(run.result().events.at("context-switches").status, "not counted") << "0 would be wrong";
}

TEST_F(Unprivileged, AnOrdinaryUserGetsExactPageFaultsForEachThread) {
  const Measurement run = fork_as_nobody({"stat", "--per-thread", "-e", "page-faults:u"});
  const Truth& child = run.thread("child");
  EXPECT_GE(run.result().row("page-faults:u", child.tid).value, 5000);
  EXPECT_LE(run.result().row("page-faults:u", child.tid).value, child.end.faults);
  EXPECT_EQ(run.result().events.at("page-faults:u").unattributed, 0);
  EXPECT_FALSE(contains(run.outcome.err, "user mode only"));
}

TEST_F(Unprivileged, ARefusalNamesTheCapabilityOrTheSysctl) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"stat", "-a"}, "kernel.perf_event_paranoid=0"},
      {{"stat", "-e", "page-faults:k"}, "kernel.perf_event_paranoid=1"},
      {{"record", "-e", "cs"}, "CAP_PERFMON"},
      {{"stat", "-p", std::to_string(getpid())}, "another user's task"},
      {{"record", "--engine", "percpu"}, "CAP_BPF and CAP_PERFMON"},
      {{"record", "--engine", "inherit"}, "CAP_BPF and CAP_PERFMON"}};
  for (const auto& [words, fix] : cases) {
    const Outcome outcome = as_nobody(words + Words{"true"});
    EXPECT_EQ(outcome.status, 125) << fix;
    EXPECT_TRUE(contains(outcome.err, fix));
  }
}

TEST_F(Unprivileged, AnAssertionDoesNotPassOnTheUserModePartAlone) {
  const Words assertion{"stat", "--quiet", "-M", "twice=2*faults", "--assert", "twice < 5000"};
  const Outcome outcome = as_nobody(assertion + Words{"true"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.err, "faults in user mode only"));
  EXPECT_EQ(as_nobody(assertion + Words{"--all-user", "true"}).status, 0);
  EXPECT_TRUE(contains(as_nobody({"stat", "-M", "f=faults", "--metric-only", "true"}).err,
                       "user mode only"));
}

TEST_F(Unprivileged, StatRunsTheCommandThoughItsOnlyEventIsForbidden) {
  const Outcome outcome = as_nobody({"stat", "-x,", "-e", "cs", "echo", "ran"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "ran\n");
  EXPECT_TRUE(contains(outcome.err, "<not counted>,,cs"));
}

TEST_F(Unprivileged, TwoCapabilitiesAreEnoughForExactRows) {
  const Measurement run = fork_as_nobody({"record", "-e", kGroup}, "+bpf,+perfmon");
  EXPECT_NE(run.result().engine, "user");
  EXPECT_EQ(run.outcome.err, "");
  EXPECT_EQ(run.result().row("page-faults", run.thread("child").tid).value,
            run.thread("child").end.faults);
}

}  // namespace
}  // namespace perftally::test
