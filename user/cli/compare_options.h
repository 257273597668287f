// The options of `compare`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace perftally {

enum class CompareFormat { kTable, kJson, kMarkdown };

struct CompareOptions {
  std::vector<std::string> commands;
  std::size_t runs = 10;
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

  CompareFormat format = CompareFormat::kTable;
  std::optional<std::string> path;
  bool verbose = false;
};

// Empty if it printed the help. Throws if options contradict each other.
std::optional<CompareOptions> parse_compare_options(std::span<const std::string> arguments);

}  // namespace perftally
