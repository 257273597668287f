// Compares the counts of regions of this process with each thread's own getrusage.
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <list>
#include <thread>

#include "api/helpers.h"
#include "workloads/work.h"

namespace perftally::test {
namespace {

std::int64_t process_faults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

class Region : public KernelTest {
 protected:
  Region() { warm_up_threads(); }

  static Options by_thread() { return Options::this_process().events(kFaults).by("thread"); }
};

class RegionByEngine : public Region, public testing::WithParamInterface<std::string> {
 protected:
  std::string forced_engine() const override { return GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(, RegionByEngine, testing::Values("percpu", "inherit", "user"),
                         [](const auto& tested) { return tested.param; });

TEST_P(RegionByEngine, ThreadsThatStartAndExitInsideHaveExactRows) {
  Session session(by_thread().engine(GetParam()));
  EXPECT_EQ(session.engine(), GetParam());
  fault_in(3000);

  const Start start(session);
  std::list<Worker> workers;
  for (long number = 1; number <= 20; ++number)
    workers.emplace_back([number] { fault_in(50 * number); });
  for (Worker& worker : workers) worker.join();
  const Counts counts = reconciled(session.snapshot(), start.snapshot);

  for (const Worker& worker : workers)
    EXPECT_TRUE(start.matches(counts, worker.tid(), worker.faults()));
  // The session's own thread has a row too, whose size depends on how many samples waited for it.
  std::vector<std::uint64_t> values;
  for (const Row& row : counts.rows())
    values.push_back(row.count(counts.event(kFaults)).value().value);
  EXPECT_TRUE(std::is_sorted(values.rbegin(), values.rend())) << "the largest comes first";
  EXPECT_EQ(counts.rows().front().pid(), getpid());
  EXPECT_EQ(counts.rows_are_sampled(), GetParam() == "user");
  if (GetParam() != "user") {
    EXPECT_EQ(counts.warnings(), Words());
    EXPECT_EQ(counts.event(kFaults).unattributed(), 0U);
  }
}

TEST_P(RegionByEngine, AThreadThatSpansTheRegionHasOnlyWhatItDidInside) {
  std::atomic<int> step = 0;
  const auto wait_for = [&](int wanted) {
    while (step.load() < wanted) sched_yield();
  };
  std::int64_t inside = 0;
  Worker worker([&] {
    wait_for(1);
    fault_in(700);
    inside = -own_faults();
    step = 2;
    wait_for(3);
    fault_in(1100);
    inside += own_faults();
    step = 4;
    wait_for(5);
    fault_in(1300);
  });
  Session session(by_thread().engine(GetParam()));
  step = 1;
  wait_for(2);
  const Start start(session);
  step = 3;
  wait_for(4);
  const Snapshot after = session.snapshot();
  step = 5;
  worker.join();

  EXPECT_GE(inside, 1100);
  EXPECT_TRUE(start.matches(reconciled(after, start.snapshot), worker.tid(), inside));
}

// The session's own thread is busy here, as it collects the rows of the threads that exit.
TEST_P(RegionByEngine, TheTotalIsThatOfTheWholeProcess) {
  Session session(by_thread().engine(GetParam()));
  const std::int64_t outer_start = process_faults();
  const Snapshot before = session.snapshot();
  const std::int64_t inner_start = process_faults();
  for (int made = 0; made < 5000; ++made) Worker([] { fault_in(5); }).join();
  const std::int64_t inner_end = process_faults();
  const Snapshot after = session.snapshot();
  const std::int64_t outer_end = process_faults();

  const Counts counts = reconciled(after, before);
  EXPECT_GE(total_of(counts), inner_end - inner_start);
  EXPECT_LE(total_of(counts), outer_end - outer_start);
}

TEST_F(Region, TheSessionsThreadAddsNoFaultToAQuietRegion) {
  Session session(by_thread());
  const std::int64_t outer_start = own_faults();
  const Snapshot before = session.snapshot();
  fault_in(2000);
  const Snapshot after = session.snapshot();
  const std::int64_t outer = own_faults() - outer_start;

  const Counts counts = reconciled(after, before);
  EXPECT_EQ(values_by_tid(counts).at(gettid()), total_of(counts));
  EXPECT_GE(total_of(counts), 2000);
  EXPECT_LE(total_of(counts), outer);
}

TEST_F(Region, AClockMatchesItsThreadsOwn) {
  Session session(Options::this_process().events("task-clock").by("thread"));
  const std::int64_t stolen_before = stolen_ns();
  const auto start = std::chrono::steady_clock::now();
  const Snapshot before = session.snapshot();
  double own_ns = 0;
  Worker worker([&] {
    burn(300);
    own_ns = 1000 * static_cast<double>(own_cpu_us());
  });
  worker.join();
  const Counts counts = reconciled(session.snapshot(), before);

  const auto value = static_cast<double>(values_by_tid(counts, "task-clock").at(worker.tid()));
  EXPECT_GE(value, own_ns * 0.98);
  EXPECT_LE(value, own_ns * 1.02 + static_cast<double>(stolen_ns() - stolen_before));
  const Event clock = counts.event("task-clock");
  EXPECT_EQ(clock.unit(), "ns");
  EXPECT_EQ(clock.total()->scaled, static_cast<double>(clock.total()->value));
  EXPECT_GE(counts.duration(), std::chrono::milliseconds(300));
  EXPECT_LE(counts.duration(), std::chrono::steady_clock::now() - start);
}

TEST_F(Region, AnyTwoSnapshotsCanBeSubtractedEvenAfterTheirSession) {
  std::vector<Snapshot> snapshots;
  std::list<Worker> workers;
  {
    Session session(by_thread());
    snapshots.push_back(session.snapshot());
    for (long number = 1; number <= 5; ++number) {
      workers.emplace_back([number] { fault_in(100 * number); }).join();
      for (int dropped = 0; dropped < 3; ++dropped) std::ignore = session.snapshot();
      snapshots.push_back(session.snapshot());
    }
  }
  for (std::size_t first = 0; first < snapshots.size(); ++first) {
    for (std::size_t last = first + 1; last < snapshots.size(); ++last) {
      const Counts counts = reconciled(snapshots[last], snapshots[first]);
      EXPECT_EQ(counts.event(kFaults).unattributed(), 0U);
      auto rows = values_by_tid(counts);
      std::size_t place = 0;
      for (const Worker& worker : workers) {
        EXPECT_EQ(rows[worker.tid()], place >= first && place < last ? worker.faults() : 0);
        ++place;
      }
    }
  }
  const Snapshot same = snapshots[2];
  EXPECT_EQ((snapshots[2] - same).duration().count(), 0);
  EXPECT_TRUE((snapshots[2] - same).rows().empty());
}

TEST_F(Region, ALoopThatKeepsOneSnapshotStaysExactInBoundedMemory) {
  constexpr int kThreads = 200;
  constexpr int kRounds = 50;
  const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  Session session(by_thread());
  Snapshot previous = session.snapshot();
  std::size_t early = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::map<int, std::int64_t> truth;
    for (int made = 0; made < kThreads; ++made) {
      Worker worker([] { fault_in(3); });
      worker.join();
      truth[worker.tid()] += worker.faults();
    }
    const Snapshot now = session.snapshot();
    const auto rows = values_by_tid(reconciled(now, previous));
    for (const auto& [tid, faults] : truth) ASSERT_EQ(rows.at(tid), faults);
    previous = now;
    if (round == 9) early = in_use();
  }
  // A row that was kept would take at least a Count.
  EXPECT_LT(in_use(), early + sizeof(Count) * kThreads * (kRounds - 10));
}

TEST_F(Region, SessionsThatSeveralThreadsStartAreEachExact) {
  constexpr int kSessions = 3;
  std::latch started(kSessions);
  std::vector<std::jthread> threads;
  threads.reserve(kSessions);
  for (int number = 1; number <= kSessions; ++number)
    threads.emplace_back([&, number] {
      Session session(by_thread());
      Session totals(Options::this_process().events(kFaults));
      started.arrive_and_wait();
      const Snapshot totals_before = totals.snapshot();
      const Snapshot before = session.snapshot();
      Worker worker([number] { fault_in(400L * number); });
      worker.join();
      EXPECT_EQ(values_by_tid(reconciled(session.snapshot(), before)).at(worker.tid()),
                worker.faults());
      EXPECT_GE(total_of(totals.snapshot() - totals_before), worker.faults());
    });
}

TEST_F(Region, SeveralThreadsCanShareASession) {
  Session session(by_thread());
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int number = 0; number < 4; ++number)
    threads.emplace_back([&] {
      for (long round = 1; round <= 50; ++round) {
        const Snapshot before = session.snapshot();
        Worker worker([round] { fault_in(round); });
        worker.join();
        const Counts counts = reconciled(session.snapshot(), before);
        ASSERT_EQ(values_by_tid(counts).at(worker.tid()), worker.faults());
        ASSERT_EQ(counts.event(kFaults).unattributed(), 0U);
      }
    });
}

TEST_F(Region, ThreadsBeyondTheMapAreUnattributedWithAWarning) {
  constexpr int kThreads = 40;
  Session session(by_thread().max_threads(8));
  const Snapshot before = session.snapshot();
  std::latch all_alive(kThreads);
  std::list<Worker> workers;
  for (int made = 0; made < kThreads; ++made)
    workers.emplace_back([&] {
      all_alive.arrive_and_wait();
      fault_in(100);
    });
  workers.clear();
  const Counts counts = reconciled(session.snapshot(), before);

  EXPECT_GE(total_of(counts), kThreads * 100);
  EXPECT_GT(counts.event(kFaults).unattributed(), 0U);
  ASSERT_EQ(counts.warnings().size(), 1U);
  EXPECT_TRUE(contains(counts.warnings().front(), "raise Options::max_threads"));
}

}  // namespace
}  // namespace perftally::test
