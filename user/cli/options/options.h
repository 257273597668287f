// The options that several commands share.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/options/parser.h"
#include "cli/output/destinations.h"
#include "events/plan.h"
#include "formats/writer.h"

namespace perftally {

struct Schedule {
  // The other times count from its end.
  std::optional<std::uint64_t> delay_ns;
  std::optional<std::uint64_t> interval_ns;
  std::optional<std::uint64_t> interval_count;
  std::optional<std::uint64_t> timeout_ns;

  // When it ends a run that began then, if it does.
  std::optional<std::uint64_t> end_ns(std::uint64_t start_ns) const;
};

// How results are shown, and where.
struct View {
  // What --format and -o said. "-" is standard output.
  std::optional<Format> format;
  std::vector<std::string> paths;
  // What settle_outputs() made of those. Their formats are values of Format.
  std::vector<NamedOutput> outputs;
  // Set if an option said how many rows a table shows; to all, if the inner one is empty.
  std::optional<std::optional<std::size_t>> top_rows;
  bool no_aggr = false;
  bool verbose = false;
  // By the format of an output. See OutputOptions.
  std::map<Format, Keys> keys;
  bool lines = false;
  std::optional<std::string> event_name;

  // Only some commands have the formats of stacks.
  FormatMenu menu(bool with_stacks, bool by_interval) const;
  // Throws if a name promises a format that the command lacks.
  void settle_outputs(const FormatMenu& menu) { outputs = name_outputs(paths, menu); }
  Format format_of(std::size_t output) const { return static_cast<Format>(outputs[output].format); }
  // Those of all outputs.
  std::set<Format> formats() const;
  // Throws if a format is binary, and would go to a terminal.
  void check_destinations(const Destinations& destinations) const;
  // The index of the event that is named, or else of the first that was opened. Throws if the name
  // is not that of one which was.
  std::size_t choose_event(const std::vector<EventInfo>& events) const;
  // Whether any output ranks its rows by place.
  bool is_in_machine_order(const Keys& of_rows) const;
  OutputOptions output_for(std::size_t output, const Keys& of_rows) const;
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
  std::string cpus_as_typed;
  bool follow_children = true;
};

// The value of -D. Empty for 0.
std::optional<std::uint64_t> parse_delay(std::string_view text);
// Adds those of a value of -C.
void add_cpus(std::string_view text, CpuList& cpus);

// What these are given must outlive the parsing.
void add_interval_option(Parser& parser, std::optional<std::uint64_t>& interval_ns);
void add_interval_count_option(Parser& parser, Schedule& schedule, const std::string& help);
void add_timeout_option(Parser& parser, Schedule& schedule);
// --per-thread and its like.
void add_key_flags(Parser& parser, Keys& keys);
void add_merge_option(Parser& parser, bool& merge);
void add_key_options(Parser& parser, View& view, Keys& keys, bool& merge, bool with_code);
void add_output_option(Parser& parser, std::vector<std::string>& paths);
// --format, with the names of the menu.
void add_format_option(Parser& parser, FormatMenu& menu);
void add_verbose_option(Parser& parser, bool& verbose);
void add_view_options(Parser& parser, View& view, std::size_t usual_rows = kDefaultTopRows,
                      bool with_stacks = false);
void add_target_options(Parser& parser, MeasureOptions& options, SharedFlags& flags,
                        bool with_cgroups = true);
// -G and --for-each-cgroup.
void add_cgroup_options(Parser& parser, Request& request);
void add_counting_options(Parser& parser, Request& request);
// -F and -c. `use` goes into the help, as in " for weights".
void add_rate_options(Parser& parser, std::optional<SampleRate>& rate, std::string_view use = "");
void add_sampling_options(Parser& parser, Request& request);
// All but the last, for `record` and `stat`.
void add_shared_options(Parser& parser, MeasureOptions& options, SharedFlags& flags);

// Settles the target. Throws if options contradict each other.
void apply_shared_flags(const SharedFlags& flags, MeasureOptions& options);

}  // namespace perftally
