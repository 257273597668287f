// The options of `compare`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/output/output_names.h"

namespace perftally {

enum class CompareFormat { kTable, kJson, kMarkdown };

struct CompareOptions {
  std::vector<std::string> commands;
  // Unless it is given, a gate gets more runs than the default while it is undecided.
  std::optional<std::size_t> runs;
  std::size_t warmups = 1;
  // Lists in perf's syntax. None stands for the default events.
  std::vector<std::string> events;
  // None, one for all commands, or one for each.
  std::vector<std::string> preparations;
  // Runs every command, if it is set.
  std::optional<std::string> shell;
  bool ignore_failure = false;
  bool show_output = false;

  std::optional<std::string> baseline;
  std::optional<double> fail_above;
  // The measures that `fail_above` holds for, if they are named.
  std::vector<std::string> gated;
  bool allow_undecided = false;

  // Their formats are values of CompareFormat.
  std::vector<NamedOutput> outputs;
  bool verbose = false;
};

// Empty if it printed the help. Throws if options contradict each other.
std::optional<CompareOptions> parse_compare_options(std::span<const std::string> arguments);

}  // namespace perftally
