// CPUs that a run leaves out get no timer and no interrupt from it.
#include <csignal>
#include <set>
#include <sstream>

#include "lab/guest.h"

namespace perftally::test {
namespace {

class LeftOut : public GuestTest {};

// Calls from other CPUs, and the interrupts by which a CPU wakes the reader of a ring.
std::int64_t interrupts_of(int cpu) {
  std::istringstream lines(read_file("/proc/interrupts"));
  std::int64_t sum = 0;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string name;
    words >> name;
    std::int64_t count = 0;
    for (int at = 0; at <= cpu; ++at) words >> count;
    if (name == "CAL:" || name == "IWI:") sum += count;
  }
  return sum;
}

std::set<int> cpus_with_perf_timers() {
  std::istringstream lines(read_file("/proc/timer_list"));
  std::set<int> cpus;
  int cpu = -1;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("cpu: ")) cpu = std::stoi(line.substr(5));
    if (contains(line, "perf_swevent_hrtimer")) cpus.insert(cpu);
  }
  return cpus;
}

Words on_cpu(int cpu, const Words& command) {
  return Words{"taskset", "-c", std::to_string(cpu)} + command;
}

TEST_F(LeftOut, CpusAreNotDisturbedThoughCodeIsMappedThere) {
  const Words mapper{"sh", "-c", "echo ready; while :; do /bin/true; sleep 0.02; done"};
  for (const char* engine : {"percpu", "user"}) {
    const Process left_out(on_cpu(5, mapper));
    left_out.await_output("ready");
    Process perftally(on_cpu(0, {kPerftally, "record", "-g", "-e", "cpu-clock", "-F", "99", "-C",
                                 "1", "--engine", engine, "-I", "100", "--format", "json"}));
    perftally.await_output("\n");
    // The kernel interrupts every CPU now and then for ends of its own, as to clean up after an
    // earlier test. What came from snapshots or mappings would be in each of these seconds.
    std::int64_t on_left_out = -1;
    for (int second = 0; second < 10 && on_left_out != 0; ++second) {
      const std::int64_t counted_before = interrupts_of(1);
      const std::int64_t left_out_before = interrupts_of(5);
      usleep(1'000'000);
      EXPECT_GE(interrupts_of(1) - counted_before, 2) << engine;
      on_left_out = interrupts_of(5) - left_out_before;
    }
    EXPECT_EQ(on_left_out, 0) << engine;
    for (const int cpu : cpus_with_perf_timers()) EXPECT_EQ(cpu, 1) << engine;
    perftally.send(SIGINT);
    EXPECT_EQ(perftally.wait().status, 0);
  }
}

TEST_F(LeftOut, TheOwnerOfABoxHasNoTimerAndTheBoxStillCounts) {
  load_module();
  for (const int cpu : {2, 3}) {
    Process perftally(on_cpu(0, {kPerftally, "stat", "-e", "clockticks", "-C", std::to_string(cpu),
                                 "-I", "300", "--format", "json", "-o", "-"}));
    const std::string lines = perftally.await_output("\n");
    EXPECT_EQ(cpus_with_perf_timers(), cpu == 2 ? std::set{2} : std::set<int>()) << cpu;
    const Result first = parse_intervals(lines.substr(0, lines.find('\n'))).front();
    EXPECT_NEAR(first.events.at("clockticks").scaled / seconds_of(first) / die_rate(3, 1), 1, 0.02);
  }
}

}  // namespace
}  // namespace perftally::test
