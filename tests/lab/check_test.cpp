// `check` on dies, weights and hardware counters, both as they are and with one source corrupted.
#include <thread>

#include "lab/guest.h"
#include "support/in_process_check.h"
#include "support/run_check.h"

namespace perftally::test {
namespace {

class LabCheck : public GuestTest {
 protected:
  // A session test-opens events on the calling thread. On Linux 6.1, a thread that has had one of
  // the module's events crashes the kernel once the module is unloaded.
  static void in_own_thread(const std::function<void()>& body) { std::thread(body).join(); }
};

TEST_F(LabCheck, EachDieAgreesAtItsKnownRate) {
  load_module();
  const CheckRun run =
      check({"-a", "-e", "cas_count_read,llc_misses.mem_read,cpu-clock", "--timeout", "300"});
  EXPECT_TRUE(agrees(run));
  for (const char* event : {"cas_count_read", "llc_misses.mem_read"}) {
    std::vector<double> dies;
    for (const ComparisonJson& line : run.json.rows)
      if (line.event == event) dies.push_back(static_cast<double>(line.bpf));
    ASSERT_EQ(dies.size(), 4U) << event;
    EXPECT_NEAR(dies[3] / dies[0] / (die_rate(1, 3) / die_rate(1, 0)), 1, 0.02) << event;
  }
}

TEST_F(LabCheck, DiesKeyedBySocketAloneDisagree) {
  load_module();
  in_own_thread([] {
    InProcessCheck run("llc_misses.mem_read", {"sleep", "0.1"}, true);
    EXPECT_TRUE(run.disagreements().empty());

    // Imitate a hash keyed by socket alone, which keeps each socket's first die and skips the
    // second.
    for (DieReading& die : run.capture.kernel_counts.dies)
      if (die.cpu_location.die != Die{0})
        run.bpf.events.front().total.count -= std::exchange(die.bpf, 0);
    const std::vector<Finding> findings = run.disagreements();
    ASSERT_EQ(findings.size(), 2U);
    for (const Finding& finding : findings) EXPECT_EQ(finding.die.value().die, Die{1});
  });
}

TEST_F(LabCheck, AWeightReadAs64BitsDisagrees) {
  load_module();
  in_own_thread([] {
    InProcessCheck run("mem-loads/period=160/", workload({"spinners", "15", "30"}));
    EXPECT_TRUE(run.disagreements().empty());
    EXPECT_GT(run.bpf.events.front().weights.value().all.fields[1].sum(), 100U);

    run.edit_recorded_attrs(
        [](perf_event_attr& attr) { attr.sample_type ^= PERF_SAMPLE_WEIGHT_TYPE; });
    const std::vector<Finding> findings = run.disagreements();
    ASSERT_GE(findings.size(), 3U) << "two threads, and the total";
    for (const Finding& finding : findings) {
      EXPECT_EQ(finding.kind, "weights");
      EXPECT_TRUE(contains(finding.message, "as 64 bits"));
    }
  });
}

TEST_F(LabCheck, TheDefaultEventsAgreeWithHardwareAmongThem) {
  load_module();
  const CheckRun run = check({}, workload({"hopper", "4", "10"}));
  EXPECT_TRUE(agrees(run));
  EXPECT_GT(run.json.totals.at("instructions").read, 0);
  EXPECT_FALSE(run.json.has("multiplexing"));
}

TEST_F(LabCheck, ThrottlingIsAKnownCause) {
  load_module();
  set_sysctl("perf_event_max_sample_rate", 2000);
  const CheckRun run = check({"-e", "cycles", "-c", "100000"}, workload({"spinners", "60"}));
  EXPECT_TRUE(agrees(run));
  EXPECT_TRUE(run.json.has("throttling"));
}

}  // namespace
}  // namespace perftally::test
