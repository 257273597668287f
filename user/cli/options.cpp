#include "cli/options.h"

#include <fmt/core.h>

#include <array>
#include <limits>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"
#include "cli/duration.h"
#include "host/cgroups.h"
#include "host/cpus.h"
#include "host/limits.h"
#include "perftally/abi.h"

namespace perftally {
namespace {

constexpr std::uint64_t kMostThings = 1'000'000'000;

void add_tasks(std::string_view option, std::string_view text, std::vector<Tid>& tasks) {
  // Spaces and line ends, as from pidof and pgrep.
  const std::vector<std::string_view> words = split(text, ", \t\n");
  if (words.empty())
    throw Error(fmt::format("{} names no task", option), "give ids such as 410,412");
  for (const std::string_view word : words)
    tasks.push_back(Tid{static_cast<int>(parse_number(option, word, 1, PT_TID_LIMIT))});
}

std::optional<EngineKind> parse_engine(std::string_view text) {
  std::vector<std::string> names{"auto"};
  names.insert(names.end(), kEngineNames.begin(), kEngineNames.end());
  const std::size_t choice = parse_choice("--engine", text, names);
  return choice == 0 ? std::nullopt : std::optional(static_cast<EngineKind>(choice - 1));
}

std::string describe_subject(const MeasureOptions& options) {
  const Target& target = options.request.target;
  if (target.is_command()) return join(options.command, " ");
  if (target.cgroups.any()) {
    std::vector<std::string> names = target.cgroups.patterns;
    for (const CgroupPath& path : target.cgroups.paths) names.emplace_back(path.view());
    return "cgroup " + join(names, ", ");
  }
  if (!target.is_tasks())
    return target.cpus.empty() ? "all CPUs" : "CPUs " + format_cpu_list(target.cpus);
  std::vector<std::string> ids;
  ids.reserve(target.tasks.size());
  for (const Tid task : target.tasks) ids.push_back(std::to_string(raw(task)));
  return (target.kind == Target::Kind::kThreads ? "tid " : "pid ") + join(ids, ", ");
}

}  // namespace

void View::take_format_from_path(bool with_stacks) {
  constexpr std::array<std::pair<std::string_view, Format>, 11> kEndings{
      {{".json", Format::kJson},
       {".csv", Format::kCsv},
       {".folded", Format::kFolded},
       {".collapsed", Format::kFolded},
       {".pprof", Format::kPprof},
       {".pprof.gz", Format::kPprof},
       {".pb.gz", Format::kPprof},
       {".pb", Format::kPprof},
       {".prof", Format::kPprof},
       {".html", Format::kHtml},
       {".htm", Format::kHtml}}};
  const std::string name = lower(path.value_or(""));
  for (const auto& [ending, implied] : kEndings)
    if (!format && name.ends_with(ending) && (with_stacks || !holds_stacks(implied)))
      format = implied;
}

void View::check_destination(bool is_terminal) const {
  if (format == Format::kPprof && is_terminal)
    throw Error("a pprof profile is binary, and would go to the terminal", "add -o FILE.pprof");
}

std::size_t View::choose_event(const std::vector<EventInfo>& events) const {
  std::vector<std::string> names;
  for (const EventInfo& event : events)
    if (event.column) names.push_back(event.name);
  if (names.empty() && !event_name) return 0;

  // As it stands, and then without the modifiers or terms that perf may have added.
  for (const std::string_view ends : {"", ":/"}) {
    for (std::size_t index = 0; index < events.size(); ++index) {
      const std::string_view name = events[index].name;
      if (events[index].column &&
          (!event_name || same_letters(name.substr(0, name.find_first_of(ends)), *event_name)))
        return index;
    }
  }
  throw Error(
      fmt::format("--event-name '{}' is not among the events that were counted", *event_name),
      "those are " + join(names, ", "));
}

bool View::is_in_machine_order(const Keys& of_rows) const {
  const Keys shown = keys.value_or(of_rows);
  return (no_aggr || shown.node || shown.show_socket()) && !shown.need_task() && !shown.mem &&
         !shown.need_code();
}

OutputOptions View::output_for(const Keys& of_rows) const {
  OutputOptions output{.format = format.value_or(Format::kTable), .keys = keys, .lines = lines};
  if (top_rows || is_in_machine_order(of_rows)) output.top_rows = top_rows.value_or(std::nullopt);
  return output;
}

std::optional<std::uint64_t> parse_delay(std::string_view text) {
  const std::uint64_t ns = parse_duration("-D", text, BareUnit::kMilliseconds, 0);
  return ns > 0 ? std::optional(ns) : std::nullopt;
}

void add_cpus(std::string_view text, CpuList& cpus) {
  const CpuList named = parse_cpu_list(text);
  if (named.empty()) throw Error("-C names no CPU");
  cpus = unite(cpus, named);
}

void add_target_options(Parser& parser, MeasureOptions& options, SharedFlags& flags,
                        bool with_cgroups) {
  parser.section("Target (COMMAND by default, or without one every CPU)");
  parser.option("-p,--pid", "PIDS", "Running processes",
                [&](const std::string& text) { add_tasks("-p", text, flags.pids); });
  parser.option("-t,--tid", "TIDS", "Running threads",
                [&](const std::string& text) { add_tasks("-t", text, flags.tids); });
  parser.flag("-a,--all-cpus", "Every task on every CPU", [&] { flags.all_cpus = true; });
  parser.option("-C,--cpu", "CPUS", "Every task on these CPUs, such as 0,2-5",
                [&](const std::string& text) {
                  add_cpus(text, options.request.target.cpus);
                  flags.cpus_as_typed += (flags.cpus_as_typed.empty() ? "" : ",") + text;
                });
  if (with_cgroups) add_cgroup_options(parser, options.request);
  parser.flag("-i,--no-inherit", "Leave out the tasks that the target starts",
              [&] { flags.follow_children = false; });
}

void add_cgroup_options(Parser& parser, Request& request) {
  CgroupChoice& choice = request.target.cgroups;
  parser.option("-G,--cgroup", "CGROUPS", "Every task in these cgroups, or below them",
                [&](const std::string& text) { choose_cgroups("-G", text, false, choice); });
  parser.option("--for-each-cgroup", "CGROUPS",
                "The same, with a row for each; also takes regular expressions",
                [&](const std::string& text) {
                  if (choice.any() && !choice.gathers)
                    throw Error("-G and --for-each-cgroup exclude each other", "give one of them");
                  choose_cgroups("--for-each-cgroup", text, true, choice);
                  choice.gathers = request.keys.cgroup = true;
                });
}

void add_interval_option(Parser& parser, std::optional<std::uint64_t>& interval_ns) {
  parser.option("-I,--interval-print", "TIME",
                "Print what each interval counted; 1s, or bare milliseconds",
                [&](const std::string& text) {
                  interval_ns = parse_duration("-I", text, BareUnit::kMilliseconds, kNsPerMs);
                });
}

void add_interval_count_option(Parser& parser, Schedule& schedule, const std::string& help) {
  parser.option("--interval-count", "N", help, [&](const std::string& text) {
    schedule.interval_count = parse_number("--interval-count", text, 1, kMostThings);
  });
}

void add_timeout_option(Parser& parser, Schedule& schedule) {
  parser.option(
      "--timeout", "TIME", "Stop after this long, and end COMMAND; 5s, or bare milliseconds",
      [&](const std::string& text) {
        schedule.timeout_ns = parse_duration("--timeout", text, BareUnit::kMilliseconds, kNsPerMs);
      });
}

void add_key_flags(Parser& parser, Keys& keys) {
  for (const char* key : {"thread", "core", "die", "socket", "node"})
    parser.flag(fmt::format("--per-{}", key), fmt::format("The same as --by {}", key),
                [&keys, key] { keys |= parse_keys(key); });
}

void add_merge_option(Parser& parser, bool& merge) {
  parser.flag("--no-merge", "Show each box, or kind of core, as an event of its own",
              [&] { merge = false; });
}

void add_key_options(Parser& parser, View& view, Keys& keys, bool& merge, bool with_code) {
  parser.option(
      "--by", "KEYS",
      fmt::format("Rows by thread, process, comm, cgroup, {}cpu, core, die, socket, node or mem",
                  with_code ? "function, dso, " : ""),
      [&](const std::string& text) { keys |= parse_keys(text); });
  add_key_flags(parser, keys);
  parser.flag("-A,--no-aggr", "A row for each CPU, in their order",
              [&] { keys.cpu = view.no_aggr = true; });
  add_merge_option(parser, merge);
}

void add_output_option(Parser& parser, std::optional<std::string>& path) {
  parser.option("-o,--output", "FILE", "Where results go; - is standard output",
                [&](const std::string& text) { path = text; });
}

void add_table_or_json_option(Parser& parser, std::optional<bool>& json) {
  parser.option("--format", "FORMAT", "table or json", [&](const std::string& text) {
    json = parse_choice("--format", text, {"table", "json"}) == 1;
  });
}

void add_verbose_option(Parser& parser, bool& verbose) {
  parser.flag("-v,--verbose", "Say why each choice was made", [&] { verbose = true; });
}

void add_view_options(Parser& parser, View& view, std::size_t usual_rows, bool with_stacks) {
  // In the order of Format.
  std::vector<std::string> formats{"table", "json", "csv"};
  if (with_stacks) formats.insert(formats.end(), {"folded", "pprof", "html"});
  parser.option("--format", "FORMAT", join(formats, ", "),
                [&view, formats](const std::string& text) {
                  view.format = static_cast<Format>(parse_choice("--format", text, formats));
                });
  add_output_option(parser, view.path);
  parser.option("--top", "N", fmt::format("Rows in a table (default {})", usual_rows),
                [&](const std::string& text) {
                  view.top_rows.emplace(parse_number("--top", text, 1, kMostThings));
                });
  parser.flag("--all-rows", "Show every row of a table", [&] { view.top_rows.emplace(); });
  add_verbose_option(parser, view.verbose);
}

void add_counting_options(Parser& parser, Request& request) {
  parser.section("Counting");
  parser.option("-e,--event", "EVENTS", "Events and {groups}, in perf's syntax",
                [&](const std::string& text) { request.events.push_back(text); });
  parser.act_as_typed();
  parser.option("--engine", "ENGINE", "auto (default), inherit, percpu or user",
                [&](const std::string& text) { request.engine = parse_engine(text); });
  parser.option(
      "--max-threads", "N",
      fmt::format("Threads alive at once that get a row (default {})", kDefaultMaxThreads),
      [&](const std::string& text) {
        request.max_threads =
            static_cast<std::uint32_t>(parse_number("--max-threads", text, 1, kMostThreads));
      });
}

void add_rate_options(Parser& parser, std::optional<SampleRate>& rate, std::string_view use) {
  // The kernel refuses a period with the top bit set.
  constexpr std::uint64_t kMost = std::numeric_limits<std::int64_t>::max();
  const auto set = [&rate](SampleRate::Kind kind, std::uint64_t value) {
    if (rate && rate->kind != kind) throw Error("-F and -c exclude each other", "give one of them");
    rate = {kind, value};
  };
  parser.option("-F,--freq", "HZ",
                fmt::format("Samples per second{}, or max (default {})", use, kDefaultFrequency),
                [set](const std::string& text) {
                  const bool most = same_letters(trim(text), "max");
                  set(SampleRate::Kind::kFrequency,
                      most ? max_sample_rate().value_or(kDefaultFrequency)
                           : parse_number("-F", text, 1, kMost));
                });
  parser.option("-c,--count", "PERIOD", "Sample once in this many counts",
                [set](const std::string& text) {
                  set(SampleRate::Kind::kPeriod, parse_number("-c", text, 1, kMost));
                });
}

void add_sampling_options(Parser& parser, Request& request) {
  add_rate_options(parser, request.rate);
  parser.flag("-W,--weight", "Histograms of the samples' weights, such as load latency",
              [&] { request.weights = true; });
  parser.flag("-d,--data", "The same, and also for each memory level",
              [&] { request.data_sources = true; });
}

void add_shared_options(Parser& parser, MeasureOptions& options, SharedFlags& flags) {
  Schedule& schedule = options.schedule;
  add_target_options(parser, options, flags);
  parser.section("Time");
  add_interval_option(parser, schedule.interval_ns);
  add_interval_count_option(parser, schedule, "Stop after N intervals");
  add_timeout_option(parser, schedule);
  parser.section("Output");
  add_key_options(parser, options.view, options.request.keys, options.request.merge,
                  options.request.sampling);
  add_view_options(parser, options.view, kDefaultTopRows, options.request.sampling);
  parser.flag("--dry-run", "Print what would be opened, and run nothing",
              [&] { options.dry_run = true; });
  add_counting_options(parser, options.request);
}

void apply_shared_flags(const SharedFlags& flags, MeasureOptions& options) {
  Target& target = options.request.target;
  const bool cpus = flags.all_cpus || !target.cpus.empty() || target.cgroups.any();
  if (int{!flags.pids.empty()} + int{!flags.tids.empty()} + int{cpus} > 1)
    throw Error("the options name more than one kind of target",
                "use one of -p, -t, and -a, -C or -G");
  if (options.schedule.interval_count && !options.schedule.interval_ns)
    throw Error("--interval-count needs intervals", "add -I 1s; a bare number is milliseconds");

  if (options.request.keys.mem && !options.request.sampling)
    throw Error("only samples have a memory level", "use `perftally record --by mem`");

  if (options.request.keys.need_code())
    throw Error("only samples have a function or a binary", "use `perftally record --by function`");

  if (!flags.pids.empty()) {
    target.kind = Target::Kind::kProcesses;
    target.tasks = flags.pids;
  } else if (!flags.tids.empty()) {
    target.kind = Target::Kind::kThreads;
    target.tasks = flags.tids;
  } else {
    target.kind = cpus || options.command.empty() ? Target::Kind::kCpus : Target::Kind::kCommand;
  }
  // As in perf, where `stat -t` does follow children.
  target.follow_children =
      flags.follow_children && !(options.request.sampling && !flags.tids.empty());
  require_cgroups(target.cgroups);
  options.request.sysfs = sysfs_root();
  options.request.subject = describe_subject(options);
}

}  // namespace perftally
