// Tests that the library respects its host program's privileges, signals, limits, streams and
// forks.
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <csignal>
#include <filesystem>

#include "api/helpers.h"
#include "workloads/work.h"

namespace perftally::test {
namespace {

std::size_t entries_of(const std::string& folder) {
  return static_cast<std::size_t>(
      std::ranges::distance(std::filesystem::directory_iterator(folder)));
}

bool has_one_session_thread() {
  Words others;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    if (task.path().filename() != std::to_string(gettid()))
      others.push_back(read_file(task.path() / "comm"));
  return others == Words{"perftally\n"};
}

// Such as "SigBlk" of /proc/thread-self.
std::string status_line(const std::string& task, const std::string& label) {
  const std::string status = read_file(task + "/status");
  const std::size_t start = status.find(label + ":");
  return status.substr(start, status.find('\n', start) - start);
}

class Host : public KernelTest {
 protected:
  const Options options = Options::this_process().events(kFaults).by("thread");
};

TEST_F(Host, TheSessionsThreadLeavesASignalToTheProgram) {
  in_child([&] {
    Session session(options);
    await("the session's thread to be the only other one", has_one_session_thread);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    // A thread that took it would end the process.
    kill(getpid(), SIGTERM);
    EXPECT_EQ(sigwaitinfo(&term, nullptr), SIGTERM);
  });
}

TEST_F(Host, SignalsAreAsTheyWereAlsoAfterAnError) {
  const auto signals = [] {
    return status_line("/proc/thread-self", "SigBlk") + status_line("/proc/thread-self", "SigIgn") +
           status_line("/proc/thread-self", "SigCgt");
  };
  warm_up_threads();  // the C library installs a handler of its own with the first
  const std::string before = signals();
  const Session session(options);
  EXPECT_THROW(Session(options.events("no-such-event")), Error);
  EXPECT_EQ(signals(), before);
}

TEST_F(Host, AStormOfSignalsBreaksNothing) {
  in_child([&] {
    warm_up_threads();
    struct sigaction without_restart {};
    without_restart.sa_handler = [](int) {};
    sigaction(SIGALRM, &without_restart, nullptr);
    const itimerval often{.it_interval = {.tv_usec = 200}, .it_value = {.tv_usec = 200}};
    setitimer(ITIMER_REAL, &often, nullptr);

    Session session(options);
    EXPECT_EQ(session.engine(), "percpu");
    for (int round = 0; round < 200; ++round) {
      const Snapshot before = session.snapshot();
      Worker worker([] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        fault_in(20);
      });
      worker.join();
      ASSERT_EQ(values_by_tid(reconciled(session.snapshot(), before)).at(worker.tid()),
                worker.faults());
    }
  });
}

TEST_F(Host, AClosedSessionLeavesNoThreadOrDescriptor) {
  const std::size_t descriptors = entries_of("/proc/self/fd");
  const std::size_t threads = entries_of("/proc/self/task");
  std::vector<Snapshot> kept;
  for (const char* engine : {"percpu", "user"})
    kept.push_back(Session(options.engine(engine)).snapshot());
  EXPECT_EQ(entries_of("/proc/self/fd"), descriptors);
  await("the threads' end", [&] { return entries_of("/proc/self/task") <= threads; });
}

TEST_F(Host, AProgramThatItStartsInheritsNoDescriptor) {
  const std::string alone = run({"ls", "/proc/self/fd"}).out;
  const Session with_bpf(options);
  const Session with_rings(options.engine("user"));
  EXPECT_EQ(run({"ls", "/proc/self/fd"}).out, alone);
}

TEST_F(Host, TooFewDescriptorsAreAnErrorAndTheLimitStays) {
  in_child([&] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = entries_of("/proc/self/fd") + 8;
    setrlimit(RLIMIT_NOFILE, &limit);
    const std::string limits = read_file("/proc/self/limits");
    EXPECT_TRUE(refuses([&] { Session session(options); }, "file descriptors", "ulimit -n"));
    EXPECT_EQ(read_file("/proc/self/limits"), limits);
  });
}

TEST_F(Host, AForkedChildCannotUseOrDisturbTheSession) {
  warm_up_threads();
  std::optional<Session> session(options);
  const Snapshot before = session->snapshot();
  in_child([&] {
    EXPECT_TRUE(refuses([&] { std::ignore = session->snapshot(); }, "forked", "another session"));
    session.reset();

    Session own(options);
    const Snapshot start = own.snapshot();
    fault_in(200);
    EXPECT_GE(values_by_tid(reconciled(own.snapshot(), start)).at(gettid()), 200);
  });
  warm_up_threads();
  Worker worker([] { fault_in(400); });
  worker.join();
  EXPECT_EQ(values_by_tid(reconciled(session->snapshot(), before)).at(worker.tid()),
            worker.faults());
  await("the session's thread to be the only other one", has_one_session_thread);
}

class OrdinaryUser : public Host {
 protected:
  void SetUp() override {
    Host::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (paranoid_level() != 2) GTEST_SKIP() << kNeedsParanoid2;
  }

  static void as_nobody(const std::function<void()>& part) {
    in_child([&] {
      constexpr uid_t kNobody = 65534;
      ASSERT_TRUE(setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
      // As after an exec.
      prctl(PR_SET_DUMPABLE, 1);
      warm_up_threads();
      part();
    });
  }
};

// A program that can be run but not read loses its events as a setuid one does.
TEST_F(OrdinaryUser, HasNoTotalOnceAChildHasRunThatTheKernelDoesNotCount) {
  const TempDir folder;
  const std::string program = folder / "true";
  ASSERT_EQ(run({"install", "-m", "711", "/bin/true", program}).status, 0);
  as_nobody([&] {
    Session session(Options::this_process().events("page-faults"));
    const Snapshot first = session.snapshot();
    ASSERT_EQ(run({"/bin/true"}).status, 0);
    const Snapshot before = session.snapshot();
    ASSERT_EQ(run({program}).status, 0);
    const Snapshot after = session.snapshot();

    EXPECT_FALSE((after - before).event("page-faults").total());
    EXPECT_TRUE(contains((after - before).warnings().at(0), "setuid"));
    EXPECT_TRUE((before - first).event("page-faults").total());
  });
}

TEST_F(OrdinaryUser, GetsExactTotalsWithNoThreadOfTheSessions) {
  as_nobody([] {
    Session session(Options::this_process().events("page-faults,context-switches"));
    EXPECT_EQ(entries_of("/proc/self/task"), 1U);
    const std::int64_t outer_start = own_faults();
    const Snapshot before = session.snapshot();
    Worker worker([] { fault_in(4000); });
    worker.join();
    const Snapshot after = session.snapshot();
    const std::int64_t outer = own_faults() - outer_start;

    const Counts counts = reconciled(after, before);
    EXPECT_GE(total_of(counts), worker.faults());
    EXPECT_LE(total_of(counts), worker.faults() + outer);
    EXPECT_TRUE(counts.event(kFaults).is_user_only());
    EXPECT_FALSE(counts.rows_are_sampled());
    EXPECT_FALSE(counts.event("context-switches").total()) << "0 would be wrong";
    EXPECT_TRUE(contains(session.take_warnings().at(0), "user mode only"));
  });
}

TEST_F(OrdinaryUser, GetsRowsFromSamplesWithAWarningButNoOutput) {
  as_nobody([&] {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    Session session(options);
    const Start start(session);
    Worker worker([] { fault_in(1000); });
    worker.join();
    const Snapshot after = session.snapshot();
    const std::string out = testing::internal::GetCapturedStdout();
    EXPECT_EQ(out + testing::internal::GetCapturedStderr(), "");

    const Counts counts = reconciled(after, start.snapshot);
    EXPECT_TRUE(counts.rows_are_sampled());
    EXPECT_TRUE(start.matches(counts, worker.tid(), worker.faults()));
    EXPECT_TRUE(contains(session.take_warnings().at(1), "CAP_BPF"));
  });
}

TEST_F(OrdinaryUser, KeepsALimitOfLockedMemoryThatCouldBeLifted) {
  const rlimit liftable{8 << 20, RLIM_INFINITY};
  if (setrlimit(RLIMIT_MEMLOCK, &liftable) != 0) GTEST_SKIP() << "needs CAP_SYS_RESOURCE";
  as_nobody([&] {
    const std::string limits = read_file("/proc/self/limits");
    const Session session(options);
    EXPECT_EQ(read_file("/proc/self/limits"), limits);
  });
}

TEST_F(OrdinaryUser, IsToldWhichPrivilegesTheWholeMachineNeeds) {
  as_nobody([] {
    EXPECT_TRUE(refuses([] { Session session(Options::machine().events(kFaults)); }, kFaults,
                        "CAP_PERFMON"));
  });
}

}  // namespace
}  // namespace perftally::test
