// Metrics of hardware and uncore events, against the module's known rates.
#include <regex>

#include "base/strings.h"
#include "lab/guest.h"

namespace perftally::test {
namespace {

class HardwareMetrics : public GuestTest {};

// The first group of each match.
std::vector<double> figures_in(const std::string& text, const std::string& pattern) {
  const std::regex figure(pattern);
  std::vector<double> figures;
  for (std::sregex_iterator at(text.begin(), text.end(), figure), end; at != end; ++at)
    figures.push_back(std::stod((*at)[1]));
  return figures;
}

TEST_F(HardwareMetrics, EachThreadHasItsClockRateAndInstructionsPerCycle) {
  load_module();
  const Outcome outcome = run(Words{kPerftally, "stat", "--per-thread", "-x,", "-e",
                                    "task-clock,cycles,instructions", "--assert", "ipc > 1.9"} +
                              workload({"spinners", "100"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Truth> threads = parse_truth(outcome.out);
  ASSERT_FALSE(threads.empty());
  for (const Truth& thread : threads) {
    const std::string row = "-" + std::to_string(thread.tid) + R"(,.*,([\d.]+),)";
    EXPECT_NEAR(figures_in(outcome.err, row + "GHz").at(0), 1, 0.02) << outcome.err;
    EXPECT_NEAR(figures_in(outcome.err, row + "insn per cycle").at(0), 2, 0.04) << outcome.err;
  }
}

TEST_F(HardwareMetrics, EachDieHasItsMemoryBandwidth) {
  load_module();
  const Outcome outcome =
      run({kPerftally, "stat", "-a", "--per-die", "-I", "500", "--interval-count", "1", "-x,", "-M",
           "memory_read_bandwidth", "--metric-only"});
  const std::vector<double> rates = figures_in(outcome.err, R"(,S\d-D\d,\d+,([\d.]+),)");
  ASSERT_EQ(rates.size(), 4U) << outcome.err;
  for (int die = 0; die < kDies; ++die)
    EXPECT_NEAR(rates[static_cast<std::size_t>(die)] * 1e6 / 64 / die_rate(1, die), 1, 0.02)
        << outcome.err;
}

}  // namespace
}  // namespace perftally::test
