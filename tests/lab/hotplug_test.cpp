// CPUs that go offline and return while they are being counted.
#include <algorithm>
#include <csignal>

#include "lab/guest.h"

namespace perftally::test {
namespace {

class Hotplug : public GuestTest, public testing::WithParamInterface<const char*> {
 protected:
  void start(const Words& words) {
    perftally_.emplace(Words{kPerftally} + words +
                       Words{"--engine", GetParam(), "-I", "500", "--format", "json", "-o", "-"});
  }

  // Waits for an interval that began after this call, and after perftally has handled any hotplug.
  Result whole_interval() {
    const auto lines = [&] {
      const std::string text = perftally_->await_output("\n");
      return parse_intervals(text.substr(0, text.rfind('\n')));
    };
    const std::size_t wanted = lines().size() + 3;
    while (lines().size() < wanted) usleep(500'000);
    return lines().back();
  }

  Outcome finish() {
    perftally_->send(SIGINT);
    return perftally_->wait();
  }

  void TearDown() override {
    perftally_.reset();
    GuestTest::TearDown();
  }

 private:
  std::optional<Process> perftally_;
};
INSTANTIATE_TEST_SUITE_P(, Hotplug, testing::Values("percpu", "user"),
                         [](const auto& test) { return std::string(test.param); });

void expect_counting(const Result& result, const std::vector<int>& cpus,
                     const std::vector<int>& owners) {
  const std::vector<std::pair<const char*, const std::vector<int>*>> events{
      {"cpu-clock", &cpus}, {"instructions", &cpus}, {"clockticks", &owners}};
  for (const auto& [event, wanted] : events) {
    std::vector<int> found;
    for (const RowJson& row : result.rows_of(event)) {
      found.push_back(row.cpu);
      const double rate =
          wanted == &owners ? die_rate(3, die_of(row)) : (row.event == "instructions" ? 2e9 : 1e9);
      EXPECT_NEAR(row.scaled / seconds_of(result) / rate, 1, 0.02) << event << " " << row.cpu;
      EXPECT_EQ(2 * row.place.socket + row.place.die, row.cpu / 2);
    }
    EXPECT_EQ(found, *wanted) << event;
  }
}

TEST_P(Hotplug, CountingResumesAndTheGapIsReported) {
  load_module();
  set_online(7, false);
  start({"stat", "-a", "--by", "die,cpu", "-e", "cpu-clock,{cycles,instructions},clockticks"});
  Result result = whole_interval();
  expect_counting(result, {0, 1, 2, 3, 4, 5, 6}, {0, 2, 4, 6});
  EXPECT_EQ(result.lost(), 0);

  // The uncore PMUs of CPU 2 move to CPU 3. The die of CPUs 4 and 5 has no CPU left to read them.
  for (const int cpu : {2, 4, 5}) set_online(cpu, false);
  result = whole_interval();
  expect_counting(result, {0, 1, 3, 6}, {0, 3, 6});
  EXPECT_EQ(result.losses.at("gaps"), 3);

  for (const int cpu : {2, 4, 5, 7}) set_online(cpu, true);
  result = whole_interval();
  expect_counting(result, {0, 1, 2, 3, 4, 5, 6, 7}, {0, 3, 4, 6});
  EXPECT_EQ(result.lost(), 0);

  const Outcome outcome = finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.err, "CPU 2 was found offline at"));
  EXPECT_TRUE(contains(outcome.err, "CPU 2 came online, and is counted from"));

  double seconds = 0;
  double ticks = 0;
  for (const Result& interval : parse_intervals(outcome.out)) {
    seconds += seconds_of(interval);
    for (const RowJson& row : interval.rows_of("clockticks"))
      ticks += die_of(row) == 1 ? row.scaled : 0;
  }
  EXPECT_NEAR(ticks / seconds / die_rate(3, 1), 1, 0.02) << "a die that kept a CPU lost nothing";
}

TEST_P(Hotplug, ANamedCpuCountsItsDiesUncorePmusWhereverTheyMove) {
  load_module();
  start({"stat", "-C", "2,5", "--by", "die,cpu", "-e", "cpu-clock,instructions,clockticks"});
  expect_counting(whole_interval(), {2, 5}, {2, 4});
  for (const int cpu : {2, 4}) {
    set_online(cpu, false);
    set_online(cpu, true);
  }
  expect_counting(whole_interval(), {2, 5}, {3, 5});
  EXPECT_FALSE(contains(finish().err, "CPU 4"));
}

TEST_P(Hotplug, AThreadIsCountedOnACpuThatLeftAndReturnedWithinOneInterval) {
  const std::string script =
      "f=/sys/devices/system/cpu/cpu3/online; echo 0 >$f; echo 1 >$f; sleep 0.2; "
      "taskset -c 3 \"$0\" fork 500";
  const Measurement run =
      measure({"record", "-a", "--engine", GetParam(), "-e", "faults", "-c", "1"},
              {"sh", "-c", script, kWorkload});
  const Truth& child = run.thread("child");
  EXPECT_EQ(run.result().row("faults", child.tid).value, child.end.faults);
  EXPECT_EQ(run.result().losses.at("gaps"), 1);
}

TEST_P(Hotplug, ACommandOnACpuThatWasOfflineAtTheStartIsCountedOrTheGapNamed) {
  set_online(3, false);
  const std::string script =
      "echo 1 >/sys/devices/system/cpu/cpu3/online; sleep 0.2; taskset -c 3 \"$0\" fork 500";
  const Measurement run = measure({"stat", "--per-thread", "--engine", GetParam(), "-e", "faults"},
                                  {"sh", "-c", script, kWorkload});
  const Truth& child = run.thread("child");
  EXPECT_EQ(run.result().losses.at("gaps"), 1);
  if (GetParam() == std::string("user"))
    EXPECT_TRUE(contains(run.outcome.err, "does not count the target there"));
  else
    EXPECT_EQ(run.result().row("faults", child.tid).value, child.end.faults);
}

}  // namespace
}  // namespace perftally::test
