// The memory of `top` while a process keeps renaming itself.
#include "commands/serve/renaming.h"
#include "support/tools/tmux_pane.h"

namespace perftally::test {
namespace {

class TopMemory : public KernelTest {};

TEST_F(TopMemory, DoesNotGrowWithTheNamesOfOneInterval) {
  const Pane pane;
  pane.start_top({"-I", "3600000", "-e", "page-faults,context-switches,cpu-clock"});
  pane.await_text("q quit");
  const long before = peak_resident_mb(pane.top_pid());
  rename_repeatedly(300'000);
  EXPECT_LT(peak_resident_mb(pane.top_pid()) - before, 45);
}

}  // namespace
}  // namespace perftally::test
