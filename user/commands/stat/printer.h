// Writes each result of `stat` to every output, in perf's formats or in perftally's own.
#pragma once

#include "base/messages.h"
#include "commands/stat/options.h"

namespace perftally {

class StatPrinter {
 public:
  // Throws if an output cannot be written.
  explicit StatPrinter(const StatOptions& options);

  Destinations& destinations() { return destinations_; }
  // Returns callbacks that print each message once, however many runs there are. If a script reads
  // perf's format from the same stream, the callbacks omit warnings that perf does not give, such
  // as the warning about an unsupported event.
  const Messages& messages() const { return messages_; }

  // Call it before each run starts.
  void prepare(const RunInfo& run);
  const Metrics& metrics() const { return *metrics_; }
  // Returns whether perf would name the command in the output's title, and show its user and system
  // time.
  bool is_command_run() const { return is_command_run_; }

  void print(StatResult result);

 private:
  // Returns whether the output is written in one of perf's formats.
  bool has_layout(std::size_t output) const;
  void write_in_layout(StatResult result, std::size_t output, const Sink& sink) const;
  std::string title() const;
  void list_rows(const RunInfo& run);
  void list_cgroups(const RunInfo& run);

  const StatOptions& options_;
  Destinations destinations_;
  // The "# started on" line, with which perf begins an output file.
  std::string started_on_;
  Messages messages_;
  std::optional<Metrics> metrics_;
  PerfRunInfo run_info_;
  bool is_command_run_ = false;
  // How many results have been printed, and how many of those were intervals.
  std::size_t results_ = 0;
  std::size_t intervals_ = 0;
};

}  // namespace perftally
