#include "support/product.h"

#include <unistd.h>

#include <algorithm>
#include <sstream>

namespace perftally::test {

const Truth& Measurement::thread(const std::string& role) const {
  const auto has_role = [&](const Truth& one) { return one.role == role; };
  if (std::count_if(truth.begin(), truth.end(), has_role) != 1)
    throw std::runtime_error("no single thread is " + role + " in: " + outcome.out);
  return *std::find_if(truth.begin(), truth.end(), has_role);
}

Measurement measure(const Words& options, const Words& command, const Words& launcher) {
  const TempDir folder;
  const std::string file = folder / "result";
  Words words = launcher + Words{kPerftally} + options + Words{"--format", "json", "-o", file};
  if (!command.empty()) words = words + Words{"--"} + command;

  Measurement measurement{.outcome = run(words)};
  const std::string json = read_file(file);
  if (json.empty()) throw std::runtime_error("perftally wrote nothing: " + measurement.outcome.err);
  const bool intervals = std::find(options.begin(), options.end(), "-I") != options.end();
  measurement.results = intervals ? parse_intervals(json) : std::vector{parse_result(json)};
  measurement.truth = parse_truth(measurement.outcome.out);
  return measurement;
}

Words workload(const Words& arguments) {
  return Words{kWorkload} + arguments;
}

Words as_nobody(const std::string& capabilities) {
  return {"setpriv",
          "--reuid=65534",
          "--regid=65534",
          "--clear-groups",
          "--inh-caps=" + capabilities,
          "--ambient-caps=" + capabilities};
}

testing::AssertionResult contains(const std::string& text, const std::string& part) {
  auto result = text.find(part) == std::string::npos ? testing::AssertionFailure()
                                                     : testing::AssertionSuccess();
  return result << "looked for '" << part << "' in:\n" << text;
}

std::int64_t stolen_ns() {
  std::istringstream stat(read_file("/proc/stat"));
  std::string word;
  for (int field = 0; field <= 8; ++field) stat >> word;
  return std::stoll(word) * (1'000'000'000 / sysconf(_SC_CLK_TCK));
}

bool in_lab() {
  return std::getenv("PERFTALLY_LAB") != nullptr;
}

std::size_t scaled_for_lab(std::size_t threads) {
  return in_lab() ? threads / 20 : threads;
}

Words churn(std::size_t threads, int at_once) {
  return workload(
      {"short", std::to_string(threads), "20", std::to_string(at_once), in_lab() ? "20000" : "0"});
}

void KernelTest::SetUp() {
  if (!has_bpf_privileges())
    GTEST_SKIP() << "this test needs root, with the privilege to load BPF programs";
  if (forced_engine() == "inherit" && !inherit_is_exact())
    GTEST_SKIP() << "this kernel does not let the inherit engine be exact";
}

Words ExactTest::options(const Words& more) {
  Words words{GetParam().command, "--engine", GetParam().engine, "-e", kGroup};
  if (GetParam().command == "stat" && std::find(more.begin(), more.end(), "--by") == more.end())
    words.emplace_back("--per-thread");
  return words + more;
}

std::vector<ExactMode> exact_modes() {
  // On the lab's kernels only percpu is exact, and `auto` has to find that out.
  if (in_lab()) return {{"record", "record", "auto"}, {"stat", "stat", "auto"}};
  return {
      {"inherit", "record", "inherit"}, {"percpu", "record", "percpu"}, {"stat", "stat", "auto"}};
}

std::string exact_mode_name(const testing::TestParamInfo<ExactMode>& info) {
  return info.param.name;
}

std::ostream& operator<<(std::ostream& stream, const ExactMode& mode) {
  return stream << mode.name;
}

}  // namespace perftally::test
