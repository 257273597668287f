// The scenarios that the fault tests run: one for each command, engine and kind of output. A
// ScenarioRun starts one of them and checks how it ended.
#pragma once

#include <sys/resource.h>

#include <optional>

#include "support/profiles.h"

namespace perftally::test {

// The number of page faults that the default command makes in red_work().
inline constexpr int kScenarioPages = 300;

struct Scenario {
  std::string name;
  // perftally's arguments, without the output and the command.
  Words options;

  bool is(std::string_view command) const { return options.front() == command; }
  bool has_file() const { return !is("top") && !is("serve"); }
  bool has_command() const { return has_file() && !is("report"); }
};

std::vector<Scenario> all_scenarios();
std::string scenario_name(const testing::TestParamInfo<Scenario>& info);
std::ostream& operator<<(std::ostream& stream, const Scenario& scenario);

class ScenarioTest : public KernelTest, public testing::WithParamInterface<Scenario> {
 protected:
  std::string forced_engine() const override;
};

// Returns PERFTALLY_SWEEP, the factor by which sweeps over limits and times are finer than usual.
int sweep_density();

// Returns a `prepare` function for a Process, which sets the soft and the hard limit.
std::function<void()> with_limit(int resource, rlim_t max_value);

// Returns a perf.data file with kScenarioPages samples in `program`, at the address where `model`
// has red_work().
std::string recording_of(const std::string& program, const std::string& model = profiled("red"));

// Waits for the process to end, and expects that nothing it started is still running.
Outcome wait_for_all(Process& process);

// Waits until perftally reports that an error stopped its counting.
void await_uncounted_command(const Process& process);

struct ScenarioSetup {
  std::function<void()> prepare;
  // By default the output is an existing file that contains "old".
  std::string output;
  Words command{profiled("red"), "work", std::to_string(kScenarioPages)};
};

class ScenarioRun {
 public:
  explicit ScenarioRun(Scenario scenario, ScenarioSetup setup = {});

  const Process& process() const { return *process_; }
  // Waits for the end of the run. `serve` is first scraped once and then sent SIGTERM.
  const Outcome& finish();
  bool scrape_failed() const { return scrape_status_ >= 500; }

  // Expects that the run succeeded, with the default command's counts.
  void expect_correct() const;
  // For a run that was cut short: expects each output file to be complete or unchanged.
  void expect_complete_or_unchanged() const;
  // Expects status 125, a message with that cause and a hint, and no partial file.
  void expect_error(const std::string& cause_pattern) const;

 private:
  Words words(const ScenarioSetup& setup) const;
  void scrape();
  // Returns the page faults in the results, or those of red_work() if the results have functions.
  // Throws if the results are incomplete.
  std::int64_t faults_in(const std::string& results) const;

  Scenario scenario_;
  TempDir inputs_;
  TempDir outputs_;
  std::string output_;
  Fd terminal_;
  std::optional<Process> process_;
  Outcome outcome_;
  int scrape_status_ = 0;
};

}  // namespace perftally::test
