// The options that `record` and `stat` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/parser.h"
#include "events/plan.h"
#include "output/writer.h"

namespace perftally {

struct Schedule {
  std::optional<std::uint64_t> interval_ns;
  std::optional<std::uint64_t> interval_count;
  std::optional<std::uint64_t> timeout_ns;
};

struct MeasureOptions {
  Request request;
  // Runs during the measurement, and is the target unless an option names another.
  std::vector<std::string> command;
  Schedule schedule;
  OutputOptions output;
  // "-" is standard output. Without a path, results go to `default_fd`.
  std::optional<std::string> output_path;
  int default_fd = 1;
  bool verbose = false;
  bool dry_run = false;
};

// What the shared options said, before they are checked against each other.
struct SharedFlags {
  std::vector<Tid> pids;
  std::vector<Tid> tids;
  bool all_cpus = false;
  bool has_top = false;
  std::optional<Format> format;
  std::optional<bool> follow_children;
};

// `options` and `flags` must outlive the parsing.
void add_shared_options(Parser& parser, MeasureOptions& options, SharedFlags& flags);

// Settles the target and the format. Throws if options contradict each other.
void apply_shared_flags(const SharedFlags& flags, MeasureOptions& options);

}  // namespace perftally
