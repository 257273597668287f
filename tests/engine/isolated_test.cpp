// Tests that no event is opened on an isolated CPU that the run excludes.
#include <unistd.h>

#include <regex>
#include <set>

#include "support/product.h"

namespace perftally::test {
namespace {

class Isolated : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (sysconf(_SC_NPROCESSORS_ONLN) < 2) GTEST_SKIP() << "needs two CPUs";
  }

  // Runs perftally in a mount namespace whose sysfs says that CPU 1 is isolated.
  std::set<int> cpus_opened_by(const Words& options) const {
    const Outcome outcome =
        run(Words{"unshare", "--mount", "sh", "-c",
                  R"(mount --bind "$0" /sys/devices/system/cpu/isolated && exec "$@")",
                  folder_.write("isolated", "1\n"), "strace", "-f", "-e", "trace=perf_event_open",
                  "-o", folder_ / "calls", kPerftally} +
            options + Words{"--timeout", "50"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const std::string calls = read_file(folder_ / "calls");
    const std::regex cpu(R"(\}, -?\d+, (\d+), )");
    std::set<int> cpus;
    for (std::sregex_iterator at(calls.begin(), calls.end(), cpu), end; at != end; ++at)
      cpus.insert(std::stoi((*at)[1]));
    return cpus;
  }

 private:
  TempDir folder_;
};

TEST_F(Isolated, CpusAreSparedUnlessTheyAreAskedFor) {
  for (const char* engine : {"percpu", "user"}) {
    const Words record{"record", "-g", "-e", "cpu-clock", "--engine", engine};
    const std::set<int> others = cpus_opened_by(record + Words{"-C", "0"});
    EXPECT_TRUE(others.contains(0) && !others.contains(1)) << engine;
    EXPECT_TRUE(cpus_opened_by(record + Words{"-C", "1"}).contains(1)) << engine;
    EXPECT_TRUE(cpus_opened_by(record + Words{"-a"}).contains(1)) << engine;
  }
}

}  // namespace
}  // namespace perftally::test
