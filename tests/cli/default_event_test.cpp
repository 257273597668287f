// Which event each format shows by default, when the first event has no samples.
#include "support/profiles.h"
#include "support/tools/go_pprof.h"

namespace perftally::test {
namespace {

class DefaultEvent : public KernelTest, protected GoPprof {};

TEST_F(DefaultEvent, IsTheFirstWithSamplesInEveryFormat) {
  const std::string saved = folder / "saved.pprof";
  const Words record{"record", "-g", "-e", "minor-faults/period=1000000/,page-faults/period=1/"};
  EXPECT_TRUE(faults_match_pages(fold(record, calls({"tree"})).ending({"trunk", "leaf"}), 800));

  ASSERT_EQ(run(Words{kPerftally} + record + Words{"-o", saved, "--"} + calls({"tree"})).status, 0);
  const std::string table = run({kPerftally, "report", saved, "--by", "function"}).out;
  EXPECT_TRUE(contains(table, "samples of page-faults"));
  EXPECT_LT(table.find("page-faults"), table.find("self"));
  EXPECT_TRUE(
      contains(run({kPerftally, "report", saved, "--format", "html"}).out, R"("firstEvent":1,)"));
  require_go();
  if (IsSkipped() || HasFatalFailure()) return;
  EXPECT_TRUE(contains(pprof({"-top", saved}), "Type: page-faults"));
}

}  // namespace
}  // namespace perftally::test
