// Runs the commands of `compare`, one run at a time, and measures them.
#pragma once

#include <set>

#include "base/scratch_file.h"
#include "cli/output/caveats.h"
#include "cli/run/launcher.h"
#include "commands/compare/contest.h"
#include "commands/compare/options.h"
#include "events/plan.h"
#include "host/cpu_times.h"

namespace perftally {

// The places of a live command's measures.
inline constexpr std::size_t kWallTimeAt = 0;
inline constexpr std::size_t kPeakMemoryAt = 1;
inline constexpr std::size_t kFirstEventAt = 2;

// A command or its preparation failed. The message holds the end of its standard error.
class CommandFailure : public Error {
 public:
  CommandFailure(const Error& error, int exit_status) : Error(error), exit_status_(exit_status) {}

  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

class CompareRunner {
 public:
  // Tries the events, and runs nothing.
  CompareRunner(const CompareOptions& options, const Launcher& launcher);
  CompareRunner(const CompareRunner&) = delete;
  CompareRunner& operator=(const CompareRunner&) = delete;

  // They have no values.
  const std::vector<Measure>& measures() const { return measures_; }

  // Prepares and runs the command at `index`, and adds the values to those of `contender`, which
  // began with measures(). Adds none, and returns the signal, if one came. Otherwise 0.
  [[nodiscard]] int run(std::size_t index, Contender& contender);

 private:
  void try_events();
  int prepare(const std::string& line) const;
  int measure_once(Contender& contender);
  void redirect(const std::optional<ScratchFile>& errors) const;
  std::optional<ScratchFile> make_error_file() const;
  void add_counts(const Report& report, std::uint64_t wall_ns, const CpuTimes& used,
                  Contender& contender) const;
  void add_peak(std::optional<std::uint64_t> bytes, Contender& contender) const;

  const CompareOptions& options_;
  const Launcher& launcher_;
  // Every run would say the same.
  std::set<std::string> said_;
  Messages messages_;
  Caveats caveats_;
  Fd nothing_;
  Request request_;
  std::vector<Measure> measures_;
  // For each measure of an event, the index of that among a run's events.
  std::vector<std::size_t> events_;
};

}  // namespace perftally
