// Tests targets other than this process, and keys other than the thread.
#include <sched.h>

#include <algorithm>
#include <csignal>

#include "api/helpers.h"
#include "support/cgroups.h"
#include "workloads/work.h"

namespace perftally::test {
namespace {

class Targets : public KernelTest {};

TEST_F(Targets, AnotherProcessIsCountedByThreadToItsEnd) {
  Process target(workload({"attach-target", "500", "0", "1000"}));
  target.await_output("ready");
  Session session(Options::processes({target.pid()}).events(kFaults).by("thread"));
  const Snapshot before = session.snapshot();
  target.send(SIGUSR1);
  const std::vector<Truth> threads = parse_truth(target.wait().out);
  const Counts counts = reconciled(session.snapshot(), before);

  ASSERT_EQ(threads.size(), 5U);
  const auto rows = values_by_tid(counts);
  for (const Truth& truth : threads) {
    EXPECT_GE(rows.at(truth.tid), truth.end.faults - truth.start.faults) << truth.role;
    EXPECT_LE(rows.at(truth.tid), truth.end.faults) << truth.role;
  }
  EXPECT_FALSE(rows.contains(gettid()));
}

TEST_F(Targets, ATimeThatEndedWithItsProcessIsNotCounted) {
  Process target(workload({"attach-target", "500", "0", "1000"}));
  target.await_output("ready");
  Session session(Options::processes({target.pid()}).events("page-faults,system_time"));
  const Snapshot before = session.snapshot();
  std::ignore = session.snapshot();
  target.send(SIGUSR1);
  target.wait();
  const Counts counts = reconciled(session.snapshot(), before);

  EXPECT_GE(total_of(counts), 5 * 500);
  EXPECT_FALSE(counts.event("system_time").total());
  ASSERT_EQ(counts.warnings().size(), 1U);
  EXPECT_TRUE(contains(counts.warnings().front(), "use task-clock"));
}

TEST_F(Targets, TheProcessesThatThisOneStartsAreCounted) {
  Session session(Options::this_process().events(kFaults).by("thread"));
  const Snapshot before = session.snapshot();
  const Truth child = parse_truth(run(workload({"fork", "900"})).out).at(0);
  EXPECT_EQ(values_by_tid(reconciled(session.snapshot(), before)).at(child.tid), child.end.faults);
}

TEST_F(Targets, TheMachineHasARowForEachProcess) {
  Session session(Options::machine().events(kFaults).by("process"));
  const Snapshot before = session.snapshot();
  const Truth child = parse_truth(run(workload({"fork", "900"})).out).at(0);
  const Counts counts = reconciled(session.snapshot(), before);

  const std::vector<Row> rows = counts.rows();
  const auto row = std::ranges::find(rows, child.pid, &Row::pid);
  ASSERT_NE(row, rows.end());
  EXPECT_EQ(row->count(counts.event(kFaults))->value, child.end.faults);
  EXPECT_EQ(row->comm(), child.role);
  EXPECT_FALSE(row->tid() || row->cgroup() || row->cpu() || row->socket());
}

TEST_F(Targets, ARowByCpuNamesWhereItsThreadRan) {
  warm_up_threads();
  const int cpu = sched_getcpu();
  Session session(Options::this_process().events(kFaults).by("thread,cpu").by("die"));
  const Snapshot before = session.snapshot();
  Worker worker([cpu] {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(static_cast<std::size_t>(cpu), &only);
    sched_setaffinity(0, sizeof only, &only);
    fault_in(5000);
  });
  worker.join();
  const Counts counts = reconciled(session.snapshot(), before);

  const Row row = counts.rows().at(0);
  EXPECT_EQ(row.tid(), worker.tid());
  EXPECT_EQ(row.cpu(), cpu);
  EXPECT_EQ(row.socket(), std::stoi(read_file("/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                                              "/topology/physical_package_id")));
  EXPECT_TRUE(row.die());
  EXPECT_FALSE(row.core() || row.node());
  EXPECT_GE(row.count(counts.event(kFaults))->value, 5000U);
}

TEST_F(Targets, ACgroupIncludesItsDescendantsAndNoOthers) {
  const TestCgroup cgroup;
  cgroup.make("chosen");
  cgroup.make("other");
  Session session(Options::cgroups(cgroup.path("chosen")).events(kFaults).by("cgroup,thread"));
  const Snapshot before = session.snapshot();
  const std::string later = cgroup.make("chosen/later");
  const auto fork_in = [&](const std::string& name) {
    return parse_truth(run(cgroup.inside(name, workload({"fork", "9000"}))).out).at(0);
  };
  const Truth inside = fork_in("chosen/later");
  const Truth outside = fork_in("other");
  const Counts counts = reconciled(session.snapshot(), before);

  EXPECT_EQ(values_by_tid(counts).at(inside.tid), inside.end.faults);
  EXPECT_FALSE(values_by_tid(counts).contains(outside.tid));
  for (const Row& row : counts.rows()) EXPECT_EQ(row.cgroup(), later);
}

TEST_F(Targets, ACgroupThatIsMissingIsAnError) {
  const TestCgroup cgroup;
  cgroup.make("database");
  EXPECT_TRUE(refuses([&] { Session session(Options::cgroups(cgroup.path("databse"))); },
                      "there is no cgroup", cgroup.path("database")));
}

}  // namespace
}  // namespace perftally::test
