#include "support/run_check.h"

#include <algorithm>

namespace perftally::test {

CheckRun check(const Words& options, const Words& command) {
  const TempDir folder;
  Words words = Words{kPerftally, "check", "-o", folder / "result.json"} + options;
  if (!command.empty()) words = words + Words{"--"} + command;

  CheckRun result{.outcome = run(words)};
  const std::string json = read_file(folder / "result.json");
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
