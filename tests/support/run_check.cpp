#include "support/run_check.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace perftally::test {

CheckRun check(const Words& options, const Words& command) {
  const TempDir folder;
  Words words = Words{kPerftally, "check", "-o", folder / "verdict.json"} + options;
  if (!command.empty()) words = words + Words{"--"} + command;

  CheckRun result{.outcome = run(words)};
  const std::string json = read_file(folder / "verdict.json");
  if (json.empty()) throw std::runtime_error("check wrote nothing: " + result.outcome.err);
  result.json = parse_check_json(json);
  if (result.json.agree == (result.outcome.status == 1))
    throw std::runtime_error("the exit status does not go with " + json);
  result.truth = parse_truth(result.outcome.out);
  return result;
}

testing::AssertionResult agrees(const CheckRun& run) {
  auto result = run.json.agree ? testing::AssertionSuccess() : testing::AssertionFailure();
  for (const FindingJson& finding : run.json.findings)
    result << finding.kind << " " << finding.event << ": " << finding.message << "\n";
  return result;
}

bool kernel_writes_read_records() {
  static const bool supported = [] {
    perf_event_attr attr{
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_DUMMY};
    bool has_record = false;
    std::thread([&] {
      // An event that is not inherited keeps the kernel from swapping our context with the child's.
      const Fd anchor(static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)));
      attr.inherit = attr.inherit_stat = true;
      const Fd event(
          static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, sched_getcpu(), -1, 0)));
      const auto ring = Mapping::share(event.get(), 2 * static_cast<std::size_t>(getpagesize()));
      run({"true"});
      has_record =
          reinterpret_cast<perf_event_mmap_page*>(ring.value().bytes().data())->data_head > 0;
    }).join();
    return has_record;
  }();
  return supported;
}

void expect_faults_match_rusage(const CheckRun& run) {
  std::multimap<int, ComparisonJson> lines;
  for (const ComparisonJson& line : run.json.rows)
    if (line.event == "page-faults") lines.emplace(line.tid, line);
  for (const Truth& truth : run.truth) {
    if (truth.end.faults == 0) continue;  // it was killed
    const std::int64_t own = truth.end.faults - truth.start.faults;
    const auto [first, last] = lines.equal_range(truth.tid);
    // Outside its two getrusage calls, a thread only starts up and prints.
    const auto line = std::find_if(first, last, [&](const auto& entry) {
      return entry.second.bpf >= own && entry.second.bpf <= truth.end.faults + 20;
    });
    ASSERT_NE(line, last) << truth.role << " " << truth.tid << " made " << own;
    EXPECT_TRUE(line->second.read >= own || !kernel_writes_read_records()) << truth.role;
    lines.erase(line);
  }
}

std::vector<Words> standard_workloads() {
  return {workload({"fork", "10000"}),
          workload({"ratio", "migrating"}),
          workload({"short", std::to_string(scaled_for_lab(3000)), "50", "4"}),
          workload({"reuse", "2000", "400", "1000"}),
          workload({"exec-from-thread", "3000", "2000"}),
          workload({"killed", "4000"})};
}

}  // namespace perftally::test
