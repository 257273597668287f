// What `top` does to its terminal: sizes, strange names, and the state in which it leaves it.
#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "support/tools/tmux_pane.h"

namespace perftally::test {
namespace {

class Terminals : public KernelTest {
 protected:
  static void await_table(const Pane& pane) {
    pane.await_screen([](const Capture& now) { return now.has("total, ") && now.has("q quit"); });
  }

  static void expect_restored(const Pane& pane, int status) {
    EXPECT_EQ(pane.await_status(), status);
    EXPECT_EQ(pane.state(), pane.first_state());
    EXPECT_FALSE(pane.capture().has("q quit"));
  }
};

TEST_F(Terminals, IsRestoredAtEachWayOfEnding) {
  const Pane pane;
  const std::vector<std::function<void()>> endings{[&] { pane.press({"q"}); },
                                                   [&] {
                                                     pane.press({"/", "C-c"});
                                                   },
                                                   [&] { kill(pane.top_pid(), SIGTERM); },
                                                   [&] { kill(pane.top_pid(), SIGHUP); }};
  for (const auto& end : endings) {
    pane.start_top({"-I", "100"});
    await_table(pane);
    EXPECT_TRUE(contains(pane.state(), "alternate=1 cursor=0"));
    end();
    expect_restored(pane, 0);
  }
}

TEST_F(Terminals, TheLastTableStaysWhenTheTargetOrTheTimeEnds) {
  const Steady steady({"worker", "1"});
  const Pane pane;
  for (const Words& limit : {Words{"--interval-count", "2"}, {"--timeout", "200"}}) {
    pane.enter("clear");
    pane.await_status();
    pane.start_top(Words{"-I", "100", "-p", steady.pid()} + limit);
    expect_restored(pane, 0);
    EXPECT_TRUE(contains(pane.capture().text, "total, "));
  }
  pane.start_top({"-I", "100", "-p", steady.pid()});
  await_table(pane);
  steady.process().send(SIGKILL);
  expect_restored(pane, 0);
  EXPECT_TRUE(contains(pane.capture().text, "the target has ended"));
}

TEST_F(Terminals, ACommandPrintsAfterTheScreenAndGivesItsStatus) {
  const TempDir folder;
  const Pane pane;
  pane.start_top(
      {"-I", "100", "sh", "-c",
       fmt::format("printf 'said %s\\n' so >&2; cat; until [ -e {} ]; do sleep .02; done; exit 3",
                   folder / "go")});
  EXPECT_FALSE(pane.await_text(" sleep  ").has("said so"));
  folder.write("go", "");
  expect_restored(pane, 3);
  EXPECT_TRUE(pane.capture().in_order("total, ", "said so"));

  pane.start_top({"-I", "100", "sh", "-c", "echo $$ >" + folder / "pid" + "; exec sleep 600"});
  await("the command", [&] { return read_file(folder / "pid").ends_with('\n'); });
  await_table(pane);
  pane.press({"q"});
  expect_restored(pane, 0);
  EXPECT_FALSE(is_running(std::stoi(read_file(folder / "pid"))));
}

TEST_F(Terminals, IsRestoredAtCtrlZAndAcquiredAgainInTheForeground) {
  const Pane pane;
  pane.start_top({"-I", "100"});
  await_table(pane);
  const std::string taken = pane.state();
  pane.press({"C-z"});
  expect_restored(pane, 128 + SIGTSTP);

  pane.resize(100, 30);
  pane.enter("fg");
  await_table(pane);
  EXPECT_EQ(pane.await_text("q quit").find("q quit"), 29U);
  EXPECT_EQ(pane.state(), taken);

  pane.press({"C-z"});
  pane.await_status();
  pane.enter("bg");
  expect_restored(pane, 0);
  pane.enter("fg");
  await_table(pane);
  pane.press({"?"});
  pane.await_text("reverse the order");

  pane.press({"C-z"});
  pane.await_status();
  pane.enter("kill %1; bg; wait");
  expect_restored(pane, 0);
  EXPECT_FALSE(is_running(pane.top_pid()));
}

TEST_F(Terminals, IsAcquiredAgainWithoutWaitingForAKeyOrAnInterval) {
  const Pane pane;
  pane.start_top({"-I", "60000"});
  pane.await_text("Counting the first interval");
  const std::string taken = pane.state();
  pane.press({"C-z"});
  expect_restored(pane, 128 + SIGTSTP);
  pane.enter("fg");
  pane.await_text("Counting the first interval");
  EXPECT_EQ(pane.state(), taken);
}

TEST_F(Terminals, EndsWhenItsTerminalClosesEvenIfHangupsAreIgnored) {
  const Pane pane;
  pane.start_top({"-I", "60000"}, {"env", "--ignore-signal=HUP"});
  pane.await_text("Counting the first interval");
  const pid_t top = pane.top_pid();
  pane.close();
  EXPECT_NO_THROW(await("the end of top", [&] { return !is_running(top); }));
  if (is_running(top)) kill(top, SIGKILL);
}

TEST_F(Terminals, FollowsEachSizeWithoutWaitingForAnInterval) {
  const Steady steady({"worker", "50"});
  const Pane pane;
  pane.start_top({"-I", "100", "-p", steady.pid(), "--sort", "faults"});
  pane.await_text("worker");
  pane.press({"Space"});
  const std::string rate = pane.await_text("PAUSED").cell("total, ", "faults/s");
  for (const auto& [width, height] : {std::pair{200U, 60U}, {20U, 5U}, {1U, 1U}, {80U, 24U}}) {
    pane.resize(static_cast<int>(width), static_cast<int>(height));
    const Capture screen =
        pane.await_screen([&, columns = width, last = height - 1](const Capture& now) {
          return columns == 1 ? now.text == "\n"
                              : (columns < 80 || now.find("q quit") == last) &&
                                    now.cell("total", "faults/s") == rate;
        });
    if (width >= 80) {
      EXPECT_EQ(columns_of(screen.lines().at(*screen.find("──"))), width);
    }
  }
}

TEST_F(Terminals, PaintsNothingOfTheOldScreenAtANewSize) {
  const Steady steady({"worker", "50"});
  const Pane pane;
  pane.start_top({"-I", "100", "-p", steady.pid()});
  pane.await_text("worker");
  pane.press({"Space"});
  ASSERT_TRUE(pane.await_text("PAUSED").has("TID"));
  pane.record();
  pane.resize(20, 5);
  await("the last line", [&] { return pane.recorded().has("help"); });
  EXPECT_FALSE(pane.capture().has("TID"));
  EXPECT_FALSE(pane.recorded().has("TID"));
}

TEST_F(Terminals, StrangeNamesStayTextAndInTheirColumns) {
  const Steady steady({"\033[2J\033]2;x\007", "1", "漢字テスト", "1", "bad\xff\xc3", "1",
                       "a\nb\u200fc\u0301", "1", "\302\23331m%s", "1"});
  const Pane pane(120, 24);
  for (const auto& [locale, names] :
       {std::pair{"C.UTF-8", Words{"漢字テスト", "bad��"}},
        {"C", Words{R"(\u6f22\u5b57\u30c6\u30b9\u30c8)", R"(bad\ufffd\ufffd)"}}}) {
    pane.start_top({"-I", "200", "-p", steady.pid(), "-M", "seven=7+0*page-faults"},
                   {"env", std::string("LC_ALL=") + locale});
    const Capture screen = pane.await_text("total, 5 threads");
    for (const std::string& name :
         names + Words{R"(\x1b[2J\x1b]2;x\x07)", R"(a\x0ab\u200fc\u0301)", R"(\u009b31m%s)"})
      EXPECT_EQ(screen.cell(name, "seven"), "7.00") << name << " in\n" << screen.text;
    EXPECT_EQ(screen.has("──"), locale != std::string("C"));
    pane.press({"q"});
    expect_restored(pane, 0);
  }
}

TEST_F(Terminals, ErrorsOfOptionsTerminalsAndPrivilegesComeBeforeTheScreen) {
  const Pane pane(200, 24);
  const auto expect_error = [&](const std::string& text) {
    expect_restored(pane, 125);
    EXPECT_TRUE(contains(pane.history().text, text));
  };
  pane.start_top({"--sort", "nothing"});
  expect_error("the columns of this view are pid, tid, command, cpu%");
  pane.start_top({}, {"env", "TERM=no-such-terminal"});
  expect_error("does not know the terminal 'no-such-terminal'\n  hint: try TERM=xterm");
  pane.start_top({}, {"env", "TERM=dumb"});
  expect_error("cannot place its cursor");

  const TempDir folder;
  std::filesystem::copy(kPerftally, folder / "perftally");
  pane.start_top({"--by", "cgroup"},
                 {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"},
                 folder / "perftally");
  expect_error("CAP_");
}

TEST(NoTerminal, IsAnErrorWithAHint) {
  const Outcome outcome = run({kPerftally, "top"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(contains(outcome.err, "top needs a terminal"));
  EXPECT_TRUE(contains(outcome.err, "perftally stat -I"));
  EXPECT_TRUE(contains(run({kPerftally, "top", "--by", "function"}).err, "takes no samples"));
  EXPECT_TRUE(contains(run({kPerftally, "top", "-M", "ipx"}).err, "unknown metric"));
}

}  // namespace
}  // namespace perftally::test
