// What `record -o FILE` shows on a terminal, beside the output of its command.
#include <fmt/core.h>

#include <regex>

#include "support/tools/tmux_pane.h"

namespace perftally::test {
namespace {

class RecordProgress : public KernelTest {
 protected:
  // The command is busy in the middle of a line, until the test lets it go on.
  void start_job() const {
    folder_.write(
        "job", R"(seq 30; printf 'half '; until [ -e "$1" ]; do :; done; echo whole; seq 31 60)");
    pane_.enter(fmt::format("{} record -o 'a b.json' sh {} {}", kPerftally, folder_ / "job",
                            folder_ / "go"));
    await_progress();
  }

  void await_progress() const {
    const std::regex line("perftally: recording, 0:\\d\\d, [1-9][0-9,]* samples");
    pane_.await_screen([&](const Capture& screen) { return std::regex_search(screen.text, line); });
  }

  // Only if all rows scroll does the prompt reach the bottom one.
  void expect_whole_terminal() const {
    pane_.enter("seq 100");
    pane_.await_screen([](const Capture& screen) {
      return screen.has("\n100\n") && screen.lines().back().starts_with("$");
    });
  }

  const TempDir folder_;
  const Pane pane_{200, 10};
};

TEST_F(RecordProgress, LeavesTheCommandsOutputAsItIsAndEndsWithTheFile) {
  start_job();
  folder_.write("go", "");
  EXPECT_EQ(pane_.await_status(), 0);
  std::string expected;
  for (int line = 1; line <= 60; ++line)
    expected += fmt::format("\n{}{}", line == 31 ? "half whole\n" : "", line);
  const Capture history = pane_.capture({"-S", "-"});
  EXPECT_TRUE(contains(history.text, expected + "\nperftally: wrote a b.json ("));
  EXPECT_TRUE(contains(history.text, "open it with: jq . 'a b.json'\n"));
  EXPECT_FALSE(history.has("recording,"));
  expect_whole_terminal();
}

TEST_F(RecordProgress, GivesItsRowBackAtCtrlZ) {
  start_job();
  pane_.press({"C-z"});
  pane_.await_status();
  EXPECT_FALSE(pane_.history().has("recording,"));
  expect_whole_terminal();
  pane_.enter("fg");
  await_progress();
  folder_.write("go", "");
  EXPECT_EQ(pane_.await_status(), 0);
}

TEST_F(RecordProgress, WithoutACommandSaysHowToStop) {
  pane_.enter(fmt::format("{} record -a -o a.pprof", kPerftally));
  pane_.await_text("; Ctrl-C stops");
  pane_.press({"C-c"});
  EXPECT_FALSE(pane_.await_text("open it with: perftally report a.pprof").has("recording,"));
}

}  // namespace
}  // namespace perftally::test
