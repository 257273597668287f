// Tests the counts of real programs, and compares them with those of perf stat.
#include <sstream>

#include "support/product.h"

namespace perftally::test {
namespace {

class RealJobs : public ExactTest {};
INSTANTIATE_TEST_SUITE_P(, RealJobs, testing::ValuesIn(exact_modes()), exact_mode_name);

// Both tools watch the same run, since the page cache makes two runs differ by more than 1%.
Words under_perf_stat(const Words& command) {
  return Words{"perf", "stat", "-x,", "-e", "page-faults", "--"} + command;
}

void expect_perfs_total(const Measurement& run) {
  ASSERT_EQ(run.outcome.status, 0) << run.outcome.err;
  const double expected = std::stod(run.outcome.err);
  const EventJson& faults = run.result().events.at("page-faults");
  const std::int64_t of_perf = run.result().rows_named("page-faults", "perf").at(0).value;
  EXPECT_NEAR(static_cast<double>(faults.total - of_perf), expected, expected / 100);
  EXPECT_EQ(faults.unattributed, 0);
}

TEST_P(RealJobs, AParallelBuildHasARowForEachCompiler) {
  constexpr std::size_t kFiles = 8;
  const TempDir project;
  std::string objects;
  for (std::size_t index = 0; index < kFiles; ++index) {
    const std::string name = "part" + std::to_string(index);
    const std::string function = index == 0 ? "main" : name;
    project.write(name + ".c",
                  "#include <stdio.h>\nint " + function + "(void) { return puts(\"\"); }\n");
    objects += " " + name + ".o";
  }
  project.write("Makefile", "CC = gcc\nprogram:" + objects + "\n\t$(CC) -o $@ $^\n");
  const Words make{"make", "-s", "-B", "-j2", "-C", project.path()};

  const Measurement run = measure(options(), under_perf_stat(make));
  expect_perfs_total(run);
  EXPECT_EQ(run.result().rows_named("page-faults", "cc1").size(), kFiles);
  EXPECT_EQ(run.result().rows_named("page-faults", "as").size(), kFiles);
  EXPECT_EQ(run.result().rows_named("page-faults", "gcc").size(), kFiles + 1);
}

TEST_P(RealJobs, AThreadedPythonScriptHasARowForEachThread) {
  const Words python{"/usr/bin/python3", WORKLOAD_SOURCES "/threads.py"};
  const Measurement run = measure(options(), under_perf_stat(python));
  expect_perfs_total(run);

  EXPECT_EQ(run.result().rows_named("page-faults", "python3").size(), 7U);
  std::istringstream lines(run.outcome.out);
  int threads = 0;
  for (int tid = 0, pages = 0; lines >> tid >> pages; ++threads)
    EXPECT_NEAR(static_cast<double>(run.result().row("page-faults", tid).value), pages + 25, 25);
  EXPECT_EQ(threads, 6);
}

TEST_P(RealJobs, ACommandIsCountedFromItsExec) {
  // With a fixed layout, a small program makes the same faults each time.
  const Words fixed{"setarch", "--addr-no-randomize"};
  const Outcome perf =
      run(fixed + Words{"perf", "stat", "-x,", "-e", "page-faults:k", "/bin/true"});
  const Measurement run = measure(options({"-e", "page-faults:k"}), {"/bin/true"}, fixed);

  // The faults in kernel mode are those of the exec itself, made while it loads the program.
  EXPECT_GT(std::stoi(perf.err), 0);
  EXPECT_EQ(run.result().events.at("page-faults:k").total, std::stoi(perf.err));
  ASSERT_EQ(run.result().rows_of("page-faults").size(), 1U);
  EXPECT_EQ(run.result().rows.at(0).comm, "true");
}

}  // namespace
}  // namespace perftally::test
