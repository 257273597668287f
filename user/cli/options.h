// The options that several commands share.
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

// How results are shown, and where.
struct View {
  std::optional<Format> format;
  // "-" is standard output.
  std::optional<std::string> path;
  // Set if an option said how many rows a table shows; to all, if the inner one is empty.
  std::optional<std::optional<std::size_t>> top_rows;
  bool no_aggr = false;
  bool verbose = false;

  // Unless an option has named one.
  void take_format_from_path();
  bool is_in_machine_order(const Keys& keys) const;
  OutputOptions output_for(const Keys& keys) const;
};

struct MeasureOptions {
  Request request;
  // Runs during the measurement, and is the target unless an option names another.
  std::vector<std::string> command;
  Schedule schedule;
  View view;
  // Where results go without a path.
  int default_fd = 1;
  bool dry_run = false;
};

// What the shared options said, before they are checked against each other.
struct SharedFlags {
  std::vector<Tid> pids;
  std::vector<Tid> tids;
  bool all_cpus = false;
  bool follow_children = true;
};

// What these are given must outlive the parsing.
void add_interval_option(Parser& parser, std::optional<std::uint64_t>& interval_ns);
void add_timeout_option(Parser& parser, Schedule& schedule);
void add_key_options(Parser& parser, View& view, Keys& keys, bool& merge);
void add_view_options(Parser& parser, View& view, std::size_t usual_rows = kDefaultTopRows);
void add_target_options(Parser& parser, MeasureOptions& options, SharedFlags& flags);
void add_counting_options(Parser& parser, Request& request);
void add_sampling_options(Parser& parser, Request& request);
// All but the last, for `record` and `stat`.
void add_shared_options(Parser& parser, MeasureOptions& options, SharedFlags& flags);

// Settles the target. Throws if options contradict each other.
void apply_shared_flags(const SharedFlags& flags, MeasureOptions& options);

}  // namespace perftally
