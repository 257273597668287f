// The launched command: its exit status, its environment, and how signals end it.
#include <fcntl.h>
#include <sys/resource.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "support/product.h"

namespace perftally::test {
namespace {

class Launch : public KernelTest {};

TEST_F(Launch, TheStatusIsTheCommands) {
  for (const Words& words : {Words{"stat"}, Words{"record"}, Words{"stat", "-I", "10"},
                             Words{"record", "-a", "-I", "10"}}) {
    EXPECT_EQ(measure(words, {"sh", "-c", "sleep 0.03; exit 7"}).outcome.status, 7);
    EXPECT_EQ(measure(words, {"sh", "-c", "kill -SEGV $$"}).outcome.status, 128 + SIGSEGV);
  }
}

TEST_F(Launch, ACommandThatCannotStartGives127Or126AndNoResult) {
  const TempDir folder;
  const Outcome missing = run({kPerftally, "record", "--", "no-such-program"});
  EXPECT_EQ(missing.status, 127);
  EXPECT_TRUE(contains(missing.err, "cannot run 'no-such-program'"));
  EXPECT_EQ(missing.out, "");
  EXPECT_EQ(run({kPerftally, "stat", "--", folder.write("plain", "")}).status, 126);
}

TEST_F(Launch, ATimeoutOrTheLastIntervalEndsTheJobWithStatusZero) {
  const Words job{"sh", "-c", "\"$0\" linger 500; true", kWorkload};
  for (const Words& limit :
       {Words{"--timeout", "300"}, Words{"-I", "100", "--interval-count", "3"}}) {
    const Measurement run = measure(Words{"record"} + limit, job);
    EXPECT_EQ(run.outcome.status, 0);
    EXPECT_EQ(run.results.size(), limit.size() == 2 ? 1U : 3U);
    const pid_t grandchild = std::stoi(run.outcome.out.substr(6));
    await("the end of what the command started", [&] { return !is_running(grandchild); });
  }
}

TEST_F(Launch, ItsArgumentsArriveUntouchedWithOrWithoutDashes) {
  const Words echo{"printf", "%s|", "[a,b]", "-e", "--", "", "--help"};
  for (const Words& options : {Words{"-ecs", "--"}, Words{"-ve", "cs", "--by=cpu"}})
    EXPECT_EQ(run(Words{kPerftally, "stat"} + options + echo).out, "[a,b]|-e|--||--help|");
}

TEST_F(Launch, ItsEnvironmentIsTheSameAsWithoutPerftally) {
  const TempDir folder;
  const std::string input = folder.write("input", "some input\n");
  const auto prepare = [&] {
    const rlimit low{8, 4096};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
    for (const int number : {SIGCHLD, SIGHUP, SIGQUIT}) signal(number, SIG_IGN);
    setrlimit(RLIMIT_NOFILE, &low);
    setenv("LC_ALL", "de_DE.UTF-8", 1);
    dup2(open(input.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  };
  for (const Words& probe : {Words{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"},
                             Words{"cat", "/proc/self/limits", "/proc/self/environ", "-"},
                             Words{"ls", "/proc/self/fd"}}) {
    const Outcome under =
        run(Words{kPerftally, "record", "-o", folder / "out", "--"} + probe, prepare);
    EXPECT_EQ(under.status, 0) << under.err;
    EXPECT_EQ(under.out, run(probe, prepare).out);
  }
}

TEST_F(Launch, AtTheHardDescriptorLimitTheErrorNamesANumberThatIsEnough) {
  const auto with_limit = [](rlim_t most, const char* engine) {
    return run({kPerftally, "record", "--engine", engine, "-o", "/dev/null", "true"}, [most] {
      const rlimit limit{most, most};
      setrlimit(RLIMIT_NOFILE, &limit);
    });
  };
  for (const char* engine : {"auto", "percpu", "user"}) {
    const Outcome refused = with_limit(12, engine);
    EXPECT_EQ(refused.status, 125);
    ASSERT_TRUE(contains(refused.err, "ulimit -n "));
    const Outcome enough =
        with_limit(std::stoul(refused.err.substr(refused.err.find("ulimit -n ") + 10)), engine);
    EXPECT_EQ(enough.status, 0) << enough.err;
  }
}

TEST_F(Launch, ASignalToPerftallyEndsItTooAndTheResultsAreWhole) {
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
    const TempDir folder;
    Process perftally(
        {kPerftally, "record", "-o", folder / "out.json", kWorkload, "linger", "2000"});
    const pid_t command = std::stoi(perftally.await_output("\n").substr(6));
    perftally.send(number);
    EXPECT_EQ(perftally.wait().status, 128 + number);
    EXPECT_FALSE(is_running(command));
    EXPECT_GT(parse_result(read_file(folder / "out.json")).row("page-faults", command).value, 2000);
  }
}

TEST_F(Launch, ACommandThatIgnoresTheSignalIsKilled) {
  Process perftally(
      {kPerftally, "stat", "sh", "-c", "trap '' TERM; exec \"$0\" linger 1", kWorkload});
  perftally.await_output("ready");
  perftally.send(SIGTERM);
  const Outcome outcome = perftally.wait();
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  EXPECT_TRUE(contains(outcome.err, "page-faults"));
  EXPECT_TRUE(contains(outcome.err, "killing the command"));
}

TEST_F(Launch, WithoutACommandASignalIsTheNormalEnd) {
  Process perftally({kPerftally, "record", "-a", "-I", "20", "--format", "json"});
  perftally.await_output("\n");
  perftally.send(SIGINT);
  const Outcome outcome = perftally.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_GE(parse_intervals(outcome.out).size(), 2U);
}

// A shell without job control owns the terminal, runs perftally, and then reads a line from it.
class OnTerminal : public KernelTest {
 protected:
  void start(const Words& command) {
    ASSERT_EQ(grantpt(master_.get()) + unlockpt(master_.get()), 0);
    const std::string device = ptsname(master_.get());
    const std::string script =
        R"(trap : INT; "$@"; echo "status $?"; read -r line; echo "read $line")";
    shell_.emplace(
        Words{"sh", "-c", script, "sh", kPerftally, "record", "-o", folder_ / "out.json", "--"} +
            command,
        [&] {
          const int terminal = open(device.c_str(), O_RDWR | O_CLOEXEC);
          dup2(terminal, STDIN_FILENO);
          dup2(terminal, STDERR_FILENO);
        });
  }

  void type(std::string_view keys) const { ASSERT_EQ(write_all(master_.get(), keys), 0); }
  std::string await_output(std::string_view text) const { return shell_->await_output(text); }
  Result result() const { return parse_result(read_file(folder_ / "out.json")); }

  void expect_end_with_terminal_intact(int status) const {
    EXPECT_TRUE(contains(await_output("status "), "status " + std::to_string(status) + "\n"));
    termios modes{};
    tcgetattr(master_.get(), &modes);
    EXPECT_EQ(modes.c_lflag & (ICANON | ECHO), tcflag_t{ICANON | ECHO});
    type("back\n");
    EXPECT_TRUE(contains(await_output("read "), "read back"));
  }

 private:
  TempDir folder_;
  Fd master_{posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
  std::optional<Process> shell_;
};

TEST_F(OnTerminal, CtrlCEndsTheCommandAndGivesResults) {
  start(workload({"linger", "2000"}));
  await_output("ready");
  type("\x03");
  expect_end_with_terminal_intact(128 + SIGINT);
  EXPECT_GT(result().events.at("page-faults").total, 2000);
}

TEST_F(OnTerminal, ACommandThatHandlesCtrlCGetsItOnceAndGoesOn) {
  // Python would not run the handler during a read that began just after the signal.
  start({"/usr/bin/python3", "-uc",
         "import select, signal; signal.signal(2, lambda *_: print('caught')); print('ready')\n"
         "while not select.select([0], [], [], 0.01)[0]: pass\n"
         "input(); exit(4)"});
  await_output("ready");
  type("\x03");
  await_output("caught");
  type("\n");
  expect_end_with_terminal_intact(4);
  EXPECT_TRUE(contains(await_output("status"), "ready\ncaught\nstatus"));
}

TEST_F(OnTerminal, AnInteractiveShellHasJobControl) {
  start({"bash", "--norc", "-i"});
  type(std::string(kWorkload) + " linger 3000\n");
  await_output("ready");
  type("\x03");
  type("exit 3\n");
  expect_end_with_terminal_intact(3);
  EXPECT_GT(result().rows_named("page-faults", "workload").at(0).value, 3000);
}

TEST_F(OnTerminal, SigtermEndsAnInteractiveShell) {
  start({"bash", "--norc", "-i"});
  type("echo $PPID parent\n");
  kill(std::stoi(await_output("parent")), SIGTERM);
  expect_end_with_terminal_intact(128 + SIGHUP);
  EXPECT_EQ(result().rows.at(0).comm, "bash");
}

TEST_F(OnTerminal, TheModesOfAKilledCommandAreUndone) {
  start({"sh", "-c", "stty raw -echo; kill -KILL $$"});
  expect_end_with_terminal_intact(128 + SIGKILL);
}

}  // namespace
}  // namespace perftally::test
