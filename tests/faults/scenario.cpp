#include "faults/scenario.h"

#include <fcntl.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/strings.h"
#include "commands/serve/client.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

std::vector<pid_t> members_of_session(pid_t session) {
  std::vector<pid_t> members;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0 && getsid(pid) == session && is_running(pid)) members.push_back(pid);
  }
  return members;
}

std::int64_t faults_in_json(const std::string& json) {
  const Result result = parse_result(json);
  const bool has_functions = !result.functions.empty();
  return has_functions ? self_of(result.functions, "red_work")
                       : result.events.at("page-faults").total;
}

std::int64_t faults_in_benchmark(const std::string& json) {
  const auto benchmark = nlohmann::json::parse(json);
  for (const auto& measure : benchmark.at("commands").at(0).at("measures"))
    if (measure.at("name") == "page-faults") return measure.at("values").at(0);
  throw std::runtime_error("no page faults in " + json);
}

std::int64_t faults_in_folded(const std::string& text) {
  if (!text.empty() && !text.ends_with('\n')) throw std::runtime_error("half a line: " + text);
  std::int64_t sum = 0;
  for (const auto& [frames, count] : parse_folded(text).stacks)
    if (frames.back().starts_with("red_work (")) sum += count;
  return sum;
}

}  // namespace

std::vector<Scenario> all_scenarios() {
  const Words faults{"-e", "page-faults"};
  const Words json{"--format", "json"};
  const Words lines{"--lines", "--format", "folded"};
  return {{"stat", Words{"stat"} + faults + json},
          {"repeats", Words{"stat", "-r", "3"} + faults + json},
          {"intervals", Words{"stat", "-I", "2"} + faults + json},
          {"threads", Words{"stat", "--per-thread"} + faults + json},
          {"inherit", record_each_fault("inherit", Words{"-g"} + json)},
          {"percpu", record_each_fault("percpu", {"-g", "--format", "pprof"})},
          {"user", record_each_fault("user", lines)},
          {"page", record_each_fault("user", {"--format", "html"})},
          {"report", Words{"report"} + lines},
          {"check", Words{"check", "-c", "1"} + faults + json},
          {"compare", Words{"compare", "--runs", "2"} + faults + json},
          {"top", {"top", "-I", "20", "--interval-count", "1"}},
          {"serve", {"serve", "--listen", "127.0.0.1:0"}}};
}

std::string scenario_name(const testing::TestParamInfo<Scenario>& info) {
  return info.param.name;
}

std::ostream& operator<<(std::ostream& stream, const Scenario& scenario) {
  return stream << scenario.name;
}

std::string ScenarioTest::forced_engine() const {
  return GetParam().name == "inherit" ? "inherit" : "";
}

int sweep_density() {
  const char* chosen = std::getenv("PERFTALLY_SWEEP");
  return chosen != nullptr ? std::stoi(chosen) : 1;
}

std::function<void()> with_limit(int resource, rlim_t max_value) {
  return [=] {
    const rlimit limit{max_value, max_value};
    setrlimit(resource, &limit);
  };
}

// In such a program, GNU ld makes the address of code equal to its file offset.
std::string recording_of(const std::string& program, const std::string& model) {
  constexpr std::uint64_t kStart = 0x10000000;
  const std::uint64_t offset =
      std::stoull(lines_with(run({"nm", model}).out, "red_work").at(0), nullptr, 16);
  PerfFile file = ticks_file({}, kPlainSample | PERF_SAMPLE_IP);
  file.sideband(PERF_RECORD_MMAP,
                file.body().u32(7).u32(7).u64(kStart).u64(1 << 20).u64(0).name(program), {7, 7, 1},
                PERF_RECORD_MISC_USER);
  for (std::uint64_t made = 0; made < kScenarioPages; ++made)
    file.sample({.at = {7, 7, 2 + made}, .ip = kStart + offset + 1});
  return file.bytes();
}

Outcome wait_for_all(Process& process) {
  const pid_t session = process.pid();
  await("the end of perftally", [&] { return !is_running(session); });
  try {
    await("the end of what it started", [&] { return members_of_session(session).empty(); });
  } catch (const std::runtime_error& error) {
    ADD_FAILURE() << error.what();
    kill(-session, SIGKILL);
  }
  return process.wait();
}

void await_uncounted_command(const Process& process) {
  const auto has_said = [&] { return contains(process.errors(), "waiting for the command"); };
  await("an error", [&] { return has_said() || !is_running(process.pid()); });
  EXPECT_TRUE(has_said());
}

ScenarioRun::ScenarioRun(Scenario scenario, ScenarioSetup setup)
    : scenario_(std::move(scenario)),
      output_(setup.output.empty() ? outputs_.write("out", "old") : setup.output) {
  if (scenario_.is("top")) {
    terminal_ = checked_fd(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "posix_openpt");
    unlockpt(terminal_.get());
  }
  process_.emplace(words(setup), [&] {
    if (terminal_) {
      const Fd own(open(ptsname(terminal_.get()), O_RDWR));
      for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) dup2(own.get(), fd);
      setenv("TERM", "xterm", 1);
    }
    // RLIMIT_NOFILE limits descriptor numbers, so those inherited from ctest must not take any.
    close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
    if (setup.prepare) setup.prepare();
  });
}

Words ScenarioRun::words(const ScenarioSetup& setup) const {
  Words words = Words{kPerftally} + scenario_.options;
  if (scenario_.has_file()) words = words + Words{"-o", output_};
  if (scenario_.is("check")) words = words + Words{"--save", outputs_ / "saved"};
  if (scenario_.is("report")) words.push_back(inputs_.write("data", recording_of(profiled("red"))));
  if (scenario_.is("compare")) return words + Words{"'" + join(setup.command, "' '") + "'"};
  return scenario_.has_command() ? words + Words{"--"} + setup.command : words;
}

void ScenarioRun::scrape() {
  const std::string lead = "listening on http://127.0.0.1:";
  std::string said;
  await("the server", [&] {
    said = process_->errors();
    return said.find(lead) != std::string::npos || !is_running(process_->pid());
  });
  if (said.find(lead) == std::string::npos) return;
  try {
    scrape_status_ =
        fetch(std::stoi(said.substr(said.find(lead) + lead.size())), "/metrics").status;
  } catch (const std::runtime_error&) {
    scrape_status_ = -1;  // it has ended meanwhile
  }
  process_->send(SIGTERM);
}

const Outcome& ScenarioRun::finish() {
  if (scenario_.is("serve")) scrape();
  return outcome_ = wait_for_all(*process_);
}

std::int64_t ScenarioRun::faults_in(const std::string& results) const {
  if (scenario_.is("compare")) return faults_in_benchmark(results);
  if (scenario_.is("check")) return parse_check_json(results).totals.at("page-faults").bpf;
  if (scenario_.name == "user" || scenario_.is("report")) return faults_in_folded(results);
  if (scenario_.name == "percpu")
    return self_of(result_of(report_path(output_, {"--by", "function"})).rows, "red_work");
  if (scenario_.name == "page") {
    if (!trim(results).ends_with("</html>")) throw std::runtime_error("half a page");
    return -1;
  }
  if (scenario_.name != "intervals") return faults_in_json(results);
  std::int64_t sum = 0;
  for (const Result& interval : parse_intervals(results))
    sum += interval.events.at("page-faults").total;
  return sum;
}

void ScenarioRun::expect_correct() const {
  // Results without functions also include the page faults of the program's start.
  constexpr int kOtherFaults = 200;
  ASSERT_EQ(outcome_.status, 0) << outcome_.err;
  if (scenario_.is("serve")) {
    EXPECT_EQ(scrape_status_, 200) << outcome_.err;
  }
  if (!scenario_.has_file()) return;
  const std::string results = read_file(output_);
  const std::int64_t faults = faults_in(results);
  if (scenario_.name == "page") {
    EXPECT_TRUE(contains(results, "red_work"));
  } else {
    EXPECT_TRUE(faults_match_pages(faults, kScenarioPages, kOtherFaults / 3)) << outcome_.err;
  }
  if (scenario_.is("check")) {
    EXPECT_GE(grand_total(result_of(report_path(outputs_ / "saved"))).samples, kScenarioPages);
  }
}

void ScenarioRun::expect_complete_or_unchanged() const {
  if (std::filesystem::is_regular_file(output_) && read_file(output_) != "old") {
    EXPECT_NO_THROW(faults_in(read_file(output_))) << read_file(output_);
  }
  for (const auto& entry : std::filesystem::directory_iterator(outputs_.path())) {
    if (entry.path() == output_) continue;
    EXPECT_EQ(entry.path().filename(), "saved");
    EXPECT_EQ(report_path(entry.path()).err, "");
  }
}

void ScenarioRun::expect_error(const std::string& cause_pattern) const {
  EXPECT_EQ(outcome_.status, 125) << outcome_.err;
  EXPECT_TRUE(std::regex_search(
      outcome_.err, std::regex("perftally: error: .*(" + cause_pattern + ").*\n  hint: ")))
      << outcome_.err;
  expect_complete_or_unchanged();
}

}  // namespace perftally::test
