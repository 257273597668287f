// Each way to use perftally, and a run of one whose end can be judged.
#pragma once

#include <sys/resource.h>

#include <optional>

#include "support/profiles.h"

namespace perftally::test {

// The page faults of the usual command's one function.
inline constexpr int kTrialPages = 300;

struct Use {
  std::string name;
  // Without the output and the command.
  Words options;

  bool is(std::string_view command) const { return options.front() == command; }
  bool has_file() const { return !is("top") && !is("serve"); }
  bool has_command() const { return has_file() && !is("report"); }
};

std::vector<Use> every_use();
std::string use_name(const testing::TestParamInfo<Use>& info);
std::ostream& operator<<(std::ostream& stream, const Use& use);

class UseTest : public KernelTest, public testing::WithParamInterface<Use> {
 protected:
  std::string forced_engine() const override;
};

// How many times finer than usual a sweep is, from PERFTALLY_SWEEP.
int sweep_density();

// For a Process's `prepare`. It sets the hard limit too.
std::function<void()> with_limit(int resource, rlim_t most);

// A recording of kTrialPages samples of a program at that path, where `model` has red_work().
std::string recording_of(const std::string& program, const std::string& model = profiled("red"));

// Waits for its end, and expects that nothing which it started runs on.
Outcome wait_for_all(Process& process);

// Waits until it says that it has stopped counting after an error.
void await_uncounted_command(const Process& process);

struct TrialSetup {
  std::function<void()> prepare;
  // By default a file that holds "old".
  std::string output;
  Words command{profiled("red"), "work", std::to_string(kTrialPages)};
};

class Trial {
 public:
  explicit Trial(Use use, TrialSetup setup = {});

  const Process& process() const { return *process_; }
  // A server is scraped once, and then told to end.
  const Outcome& finish();
  bool scrape_failed() const { return scrape_status_ >= 500; }

  // The run succeeded, and has the usual command's counts.
  void expect_right() const;
  // Of a run that was cut short: each file is whole, or as it was.
  void expect_whole_or_old() const;
  // Status 125, a message with the cause and a remedy, and whole files.
  void expect_error(const std::string& cause_pattern) const;

 private:
  Words words(const TrialSetup& setup) const;
  void scrape();
  // The page faults in the results, of red_work() where they have functions. Throws unless whole.
  std::int64_t faults_in(const std::string& results) const;

  Use use_;
  TempFolder inputs_;
  TempFolder outputs_;
  std::string output_;
  Fd terminal_;
  std::optional<Process> process_;
  Outcome outcome_;
  int scrape_status_ = 0;
};

}  // namespace perftally::test
