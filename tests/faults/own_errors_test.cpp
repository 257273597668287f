// perftally fails while its command runs. It must report the error at once and let the command
// finish.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "faults/scenario.h"

namespace perftally::test {
namespace {

std::size_t count_perf_and_bpf_fds(pid_t pid) {
  std::size_t count = 0;
  for (const auto& fd :
       std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd")) {
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(fd, error);
    if (contains(target, "perf_event") || contains(target, "bpf")) ++count;
  }
  return count;
}

class OwnError : public KernelTest {
 protected:
  // A command that prints "ready", and then "finished" once the test creates the file `go`. It
  // keeps starting programs in between.
  Words job(const std::string& before = "", const std::string& after = "") const {
    return {
        "--", "sh", "-c",
        before + "echo ready; until [ -e $0/go ]; do sleep 0.01; done; " + after + "echo finished",
        folder_.path()};
  }

  // The reader of a named pipe, which the test closes to make writes fail.
  Fd open_pipe(const std::string& name) const {
    mkfifo((folder_ / name).c_str(), 0600);
    return checked_fd(open((folder_ / name).c_str(), O_RDWR | O_CLOEXEC), "open");
  }

  Outcome expect_job_to_finish(Process& perftally) const {
    await_uncounted_command(perftally);
    EXPECT_EQ(count_perf_and_bpf_fds(perftally.pid()), 0U);
    folder_.write("go", "");
    Outcome outcome = wait_for_all(perftally);
    std::filesystem::remove(folder_ / "go");
    EXPECT_EQ(outcome.status, 125);
    EXPECT_TRUE(contains(outcome.out, "finished\n"));
    return outcome;
  }

  // See workloads/failing_new.cpp.
  std::function<void()> with_failing_new() const {
    return [this] {
      setenv("LD_PRELOAD", profiled("libfailing_new.so").c_str(), 1);
      setenv("FAILING_NEW_TRIGGER", (folder_ / "fail").c_str(), 1);
      setenv("FAILING_LARGE_NEW", (folder_ / "scarce").c_str(), 1);
    };
  }

  // So many exiting threads wake the collector thread, whose next allocation then fails.
  static std::string touch_then_fail() {
    const std::string program = std::string("'") + kWorkload + "'";
    return "unset LD_PRELOAD; " + program +
           " touch 5000 >/dev/null; touch $0/fail; while [ -e $0/fail ]; do " + program +
           " short 200 1 1 >/dev/null; done; ";
  }

  const TempDir folder_;
};

TEST_F(OwnError, AFailedWriteLetsTheCommandFinishUncounted) {
  for (const Words& options : {Words{"stat"}, Words{"stat", "-r", "3"}, Words{"record", "-g"}}) {
    Fd reader = open_pipe("pipe");
    Process perftally(Words{kPerftally} + options + Words{"-I", "5ms", "-o", folder_ / "pipe"} +
                      job());
    perftally.await_output("ready");
    reader = Fd();
    const Outcome outcome = expect_job_to_finish(perftally);
    EXPECT_TRUE(contains(outcome.err, "Broken pipe"));
    EXPECT_EQ(outcome.out, "ready\nfinished\n") << "no further run";
  }
}

TEST_F(OwnError, ASignalStillEndsTheCommand) {
  Fd reader = open_pipe("pipe");
  Process perftally(Words{kPerftally, "record", "-I", "5ms", "-o", folder_ / "pipe"} + job());
  perftally.await_output("ready");
  reader = Fd();
  await_uncounted_command(perftally);
  perftally.send(SIGTERM);
  const Outcome outcome = wait_for_all(perftally);
  EXPECT_EQ(outcome.status, 125);
  EXPECT_EQ(outcome.out, "ready\n");
}

TEST_F(OwnError, ACommandStillGetsItsAnswersFromControl) {
  Fd reader = open_pipe("pipe");
  const Fd orders = open_pipe("orders");
  const Fd answers = open_pipe("answers");
  Process perftally(Words{kPerftally, "stat", "-I", "5ms", "-o", folder_ / "pipe", "--control",
                          "fifo:" + folder_ / "orders" + "," + folder_ / "answers"} +
                    job("", "echo disable >$0/orders; read -r ack <$0/answers; "));
  perftally.await_output("ready");
  reader = Fd();
  expect_job_to_finish(perftally);
}

TEST_F(OwnError, OneOutputThatFailsLeavesTheOthersWhole) {
  Fd reader = open_pipe("pipe");
  Process perftally(Words{kPerftally, "stat", "-I", "5ms", "-e", "page-faults", "-o",
                          folder_ / "pipe", "-o", folder_ / "out.json"} +
                    job("", std::string("'") + kWorkload + "' touch 50000; "));
  perftally.await_output("ready");
  reader = Fd();
  await("the error", [&] { return contains(perftally.errors(), "Broken pipe"); });
  folder_.write("go", "");
  EXPECT_EQ(wait_for_all(perftally).status, 125);
  std::int64_t faults = 0;
  for (const Result& interval : parse_intervals(read_file(folder_ / "out.json")))
    faults += interval.events.at("page-faults").total;
  EXPECT_GE(faults, 50000);
}

TEST_F(OwnError, AFailedCollectorGivesPartialResultsWhileTheCommandRunsOn) {
  for (const Words& options :
       {Words{"record", "-g"}, Words{"record", "--engine", "user", "-c", "1"},
        Words{"stat", "--per-thread"}}) {
    const std::string out = folder_ / "out.json";
    Process perftally(Words{kPerftally} + options + Words{"-e", "page-faults", "-o", out} +
                          job(touch_then_fail()),
                      with_failing_new());
    await_uncounted_command(perftally);
    const std::string json = read_file(out);
    EXPECT_GE(parse_result(json).events.at("page-faults").total, 5000);
    EXPECT_TRUE(contains(json, "\"incomplete\""));
    const Outcome outcome = expect_job_to_finish(perftally);
    EXPECT_TRUE(contains(outcome.err, "error: out of memory"));
    EXPECT_TRUE(contains(outcome.err, "the results are partial"));
    std::filesystem::remove(out);
  }
}

// Profiling a new program needs a file descriptor, and new threads need memory for rows. Everything
// after the first 50,000 page faults makes far fewer.
TEST_F(OwnError, AFailedCollectorGivesPartialResultsEvenIfTheCauseLasts) {
  const std::string program = std::string("'") + kWorkload + "'";
  const std::string out = folder_ / "out.json";
  const Fd pipe = open_pipe("pipe");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-g", "prlimit --pid $PPID --nofile=4:; awk 1 /dev/null"},
      {"--per-thread", "touch $0/scarce; " + program + " short 10000 1 1 >/dev/null"}};
  const std::string touch = "unset LD_PRELOAD; " + program + " touch 50000 >/dev/null; ";
  for (const auto& [option, cause] : cases) {
    SCOPED_TRACE(cause);
    const std::string script = touch + cause;
    Process perftally(Words{kPerftally, "record", option, "-e", "page-faults", "-o", out} +
                          job(script + "; read -r _ <$0/pipe; "),
                      with_failing_new());
    await_uncounted_command(perftally);
    ASSERT_EQ(write_all(pipe.get(), "\n"), 0);
    EXPECT_TRUE(contains(expect_job_to_finish(perftally).err, "the results are partial"));
    const std::int64_t total = parse_result(read_file(out)).events.at("page-faults").total;
    EXPECT_GE(total, 50000);
    EXPECT_LT(total, 90000);
    std::filesystem::remove(out);
  }
}

TEST_F(OwnError, AFailedCollectorGivesNoCheckResult) {
  Process perftally(
      Words{kPerftally, "check", "-e", "page-faults", "-c", "1"} + job(touch_then_fail()),
      with_failing_new());
  EXPECT_EQ(expect_job_to_finish(perftally).out, "ready\nfinished\n");
}

// The interval is so long that only the wake-up from the collector can reveal the failure.
TEST_F(OwnError, AFailedCollectorEndsTopAndNotItsCommand) {
  const Fd terminal = checked_fd(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "posix_openpt");
  unlockpt(terminal.get());
  Process perftally(
      Words{kPerftally, "top", "-I", "1h"} + job(touch_then_fail(), "touch $0/finished; "), [&] {
        with_failing_new()();
        const Fd own(open(ptsname(terminal.get()), O_RDWR));
        for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) dup2(own.get(), fd);
        setenv("TERM", "xterm", 1);
      });
  await_uncounted_command(perftally);
  EXPECT_EQ(count_perf_and_bpf_fds(perftally.pid()), 0U);
  folder_.write("go", "");
  EXPECT_EQ(wait_for_all(perftally).status, 125);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "finished"));
}

// poll() refuses more descriptors than the limit, so that perftally cannot even wait.
TEST_F(OwnError, ALimitThatFallsMeanwhileNeitherHangsPerftallyNorEndsTheCommand) {
  Process perftally(Words{kPerftally, "record", "-g", "-I", "5ms", "-o", "/dev/null"} +
                    job("", "touch $0/finished; "));
  perftally.await_output("ready");
  const rlimit none{1, 1};
  ASSERT_EQ(prlimit(perftally.pid(), RLIMIT_NOFILE, &none, nullptr), 0);
  await("the error", [&] { return contains(perftally.errors(), "error: "); });
  folder_.write("go", "");
  EXPECT_EQ(wait_for_all(perftally).status, 125);
  EXPECT_TRUE(std::filesystem::exists(folder_ / "finished"));
}

}  // namespace
}  // namespace perftally::test
