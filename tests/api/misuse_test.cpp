// Tests that misuse gives an error with a hint, and never a wrong number.
#include <unistd.h>

#include "api/helpers.h"
#include "support/fake/sysfs.h"
#include "workloads/work.h"

namespace perftally::test {
namespace {

std::function<void()> starting(const Options& options) {
  return [options] { const Session session(options); };
}

TEST(BadOptions, EachIsRefusedWithAHint) {
  const Options self = Options::this_process();
  EXPECT_TRUE(refuses(starting(self.events("page-fualts")), "page-fualts", "page-faults"));
  EXPECT_TRUE(refuses(starting(self.events("{cs,faults")), "{", ""));
  EXPECT_TRUE(refuses(starting(self.by("thraed")), "unknown key 'thraed'", "thread, process"));
  EXPECT_TRUE(refuses(starting(self.by("")), "names no key", "thread, process"));
  EXPECT_TRUE(refuses(starting(self.by("function")), "only samples", "perftally record"));
  EXPECT_TRUE(refuses(starting(self.by("mem")), "only samples", "perftally record"));
  EXPECT_TRUE(refuses(starting(self.engine("bpf")), "unknown engine 'bpf'", "percpu"));
  EXPECT_TRUE(refuses(starting(self.max_threads(0)), "cannot be 0", "from 1 to"));
  EXPECT_TRUE(refuses(starting(self.max_threads((1ULL << 32U) + 1)), "4294967297", "from 1 to"));
}

TEST(BadOptions, AnEmptyTargetIsNotTheWholeMachine) {
  EXPECT_TRUE(refuses(starting(Options::processes({})), "names no process", "Options::machine"));
  EXPECT_TRUE(refuses(starting(Options::cgroups("")), "names no cgroup", "give a path"));
}

TEST(BadOptions, OnlyARunningProcessIsATarget) {
  Process ended({"true"});
  const int gone = ended.pid();
  ended.wait();
  for (const int pid : {gone, 0, -1})
    EXPECT_TRUE(refuses(starting(Options::processes({pid})), "no running process", "ps")) << pid;

  Worker([] {
    EXPECT_TRUE(refuses(starting(Options::processes({gettid()})),
                        "is a thread of process " + std::to_string(getpid()), "by thread"));
  }).join();
}

class Misuse : public KernelTest {
 protected:
  const Options options = Options::this_process().events(kFaults);
};

TEST_F(Misuse, SnapshotsOfTwoSessionsCannotBeSubtracted) {
  const Snapshot of_closed = Session(options).snapshot();
  Session session(options);
  EXPECT_TRUE(refuses([&] { std::ignore = session.snapshot() - of_closed; }, "two sessions",
                      "the same session"));
}

TEST_F(Misuse, TheLaterSnapshotComesFirst) {
  Session session(options);
  const Snapshot first = session.snapshot();
  const Snapshot second = session.snapshot();
  EXPECT_TRUE(refuses([&] { std::ignore = first - second; }, "a later snapshot", "swap"));
}

TEST_F(Misuse, ARowKnowsOnlyTheEventsOfItsSession) {
  const auto count = [](const Options& chosen) {
    Session session(chosen);
    const Snapshot before = session.snapshot();
    fault_in(1);
    return session.snapshot() - before;
  };
  const Counts one = count(options);
  const Counts other = count(Options::this_process().events("cs").events(kFaults));
  EXPECT_TRUE(refuses([&] { one.rows().at(0).count(other.event("cs")); }, "another session", ""));
  EXPECT_TRUE(refuses([&] { other.event("cycles"); }, "'cycles'", "cs, page-faults"));
}

TEST_F(Misuse, ASessionGoesOnWhereItWasMovedTo) {
  const auto first = std::make_unique<Session>(options);
  const Snapshot before = first->snapshot();
  Session second(options);
  second = std::move(*first);
  fault_in(300);
  EXPECT_GE(total_of(second.snapshot() - before), 300);
  EXPECT_TRUE(refuses([&] { std::ignore = first->snapshot(); }, "moved from", "moved to"));
}

TEST_F(Misuse, AnEventThatTheMachineLacksHasNoCount) {
  Session session(options.events("software/config=9999/"));
  const Snapshot before = session.snapshot();
  fault_in(1);
  const Counts counts = reconciled(session.snapshot(), before);

  const Event lacking = counts.events().at(1);
  EXPECT_FALSE(lacking.is_supported());
  EXPECT_FALSE(lacking.total());
  EXPECT_FALSE(counts.rows().at(0).count(lacking));
  EXPECT_TRUE(counts.event(kFaults).is_supported());
  EXPECT_TRUE(contains(session.take_warnings().at(0), "software/config=9999/"));
  EXPECT_EQ(session.take_warnings(), Words());
}

TEST_F(Misuse, AGaugeIsRefused) {
  const FakeSysfs sysfs;
  sysfs.write("devices/system/cpu/online", "0");
  sysfs.add_cpu(0, {"physical_package_id=0", "die_id=0", "core_id=0"});
  sysfs.add_pmu("gauge", {"type=1", "cpumask=0", "format/event=config:0-7", "events/fill=event=2",
                          "events/fill.snapshot=1"});
  in_child([&] {
    setenv("SYSFS_PATH", sysfs.path().c_str(), 1);
    EXPECT_TRUE(refuses(starting(Options::machine().events("gauge/fill/")), "is a gauge", "stat"));
  });
}

}  // namespace
}  // namespace perftally::test
