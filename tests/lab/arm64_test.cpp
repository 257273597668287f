// Hardware events on the kernel's real arm64 PMU driver, against loops of known length.
#include "support/product.h"

namespace perftally::test {
namespace {

class Arm64Pmu : public KernelTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, Arm64Pmu, testing::Values("inherit", "percpu"),
                         [](const auto& test) { return std::string(test.param); });

const Words kLoops{"50000000", "100000000", "200000000", "400000000"};

TEST_P(Arm64Pmu, EachThreadHasTheInstructionsOfItsLoop) {
  const Measurement run =
      measure({"record", "--engine", GetParam(), "-e", "{cycles,instructions}:uS"},
              workload(Words{"loops"} + kLoops));
  ASSERT_EQ(run.truth.size(), kLoops.size());
  for (std::size_t at = 0; at < kLoops.size(); ++at) {
    const double known = std::stod(kLoops[at]);
    EXPECT_NEAR(run.result().row("instructions:u", run.truth[at].tid).scaled, known, known / 200);
  }
}

}  // namespace
}  // namespace perftally::test
