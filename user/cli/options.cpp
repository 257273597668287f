#include "cli/options.h"

#include <fmt/core.h>

#include <array>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"
#include "host/cpus.h"
#include "perftally/abi.h"

namespace perftally {
namespace {

constexpr std::uint64_t kLongestMs = 365ULL * 24 * 3600 * 1000;
constexpr std::uint64_t kMostThings = 1'000'000'000;

void add_tasks(std::string_view option, std::string_view text, std::vector<Tid>& tasks) {
  // Spaces and line ends, as from pidof and pgrep.
  const std::vector<std::string_view> words = split(text, ", \t\n");
  if (words.empty())
    throw Error(fmt::format("{} names no task", option), "give ids such as 410,412");
  for (const std::string_view word : words)
    tasks.push_back(Tid{static_cast<int>(parse_number(option, word, 1, PT_TID_LIMIT))});
}

void add_target_options(Parser& parser, MeasureOptions& options, SharedFlags& flags) {
  parser.section("Target (COMMAND by default, or without one every CPU)");
  parser.option("-p,--pid", "PIDS", "Running processes",
                [&](const std::string& text) { add_tasks("-p", text, flags.pids); });
  parser.option("-t,--tid", "TIDS", "Running threads",
                [&](const std::string& text) { add_tasks("-t", text, flags.tids); });
  parser.flag("-a,--all-cpus", "Every task on every CPU", [&] { flags.all_cpus = true; });
  parser.option("-C,--cpu", "CPUS", "Every task on these CPUs, such as 0,2-5",
                [&](const std::string& text) {
                  CpuList& cpus = options.request.target.cpus;
                  if (parse_cpu_list(text).empty()) throw Error("-C names no CPU");
                  cpus = parse_cpu_list(format_cpu_list(cpus) + "," + text);
                });
  parser.flag("-i,--no-inherit", "Leave out the tasks that the target starts",
              [&] { flags.follow_children = false; });
}

void add_time_options(Parser& parser, Schedule& schedule) {
  parser.section("Time");
  parser.option("-I,--interval-print", "MS", "Print what each interval counted",
                [&](const std::string& text) {
                  schedule.interval_ns = parse_number("-I", text, 1, kLongestMs) * kNsPerMs;
                });
  parser.option("--interval-count", "N", "Stop after N intervals", [&](const std::string& text) {
    schedule.interval_count = parse_number("--interval-count", text, 1, kMostThings);
  });
  parser.option("--timeout", "MS", "Stop after this long, and end COMMAND",
                [&](const std::string& text) {
                  schedule.timeout_ns = parse_number("--timeout", text, 1, kLongestMs) * kNsPerMs;
                });
}

void add_output_options(Parser& parser, MeasureOptions& options, SharedFlags& flags) {
  parser.section("Output");
  Keys& keys = options.request.keys;
  parser.option("--by", "KEYS",
                "Rows by thread, process, comm, cpu, core, die, socket, node or mem",
                [&](const std::string& text) { keys |= parse_keys(text); });
  for (const char* key : {"thread", "core", "die", "socket", "node"})
    parser.flag(fmt::format("--per-{}", key), fmt::format("The same as --by {}", key),
                [&keys, key] { keys |= parse_keys(key); });
  parser.flag("-A,--no-aggr", "A row for each CPU, in their order",
              [&] { keys.cpu = flags.no_aggr = true; });
  parser.flag("--no-merge", "Show each box, or kind of core, as an event of its own",
              [&] { options.request.merge = false; });
  parser.option("--format", "FORMAT", "table, json or csv", [&](const std::string& text) {
    constexpr std::array kFormats{Format::kTable, Format::kJson, Format::kCsv};
    flags.format = kFormats[parse_choice("--format", text, {"table", "json", "csv"})];
  });
  parser.option("-o,--output", "FILE", "Where results go; - is standard output",
                [&](const std::string& text) { options.output_path = text; });
  parser.option("--top", "N", fmt::format("Rows in a table (default {})", kDefaultTopRows),
                [&](const std::string& text) {
                  options.output.top_rows = parse_number("--top", text, 1, kMostThings);
                  flags.has_top = true;
                });
  parser.flag("--all-rows", "Show every row of a table", [&] { options.output.top_rows.reset(); });
  parser.flag("-v,--verbose", "Say why each choice was made", [&] { options.verbose = true; });
  parser.flag("--dry-run", "Print what would be opened, and run nothing",
              [&] { options.dry_run = true; });
}

void add_counting_options(Parser& parser, Request& request) {
  parser.section("Counting");
  parser.option("-e,--event", "EVENTS", "Events and {groups}, in perf's syntax",
                [&](const std::string& text) { request.events.push_back(text); });
  parser.option(
      "--engine", "ENGINE", "auto (default), inherit, percpu or user",
      [&](const std::string& text) {
        constexpr std::array<std::optional<EngineKind>, 4> kEngines{
            std::nullopt, EngineKind::kInherit, EngineKind::kPercpu, EngineKind::kUser};
        request.engine =
            kEngines[parse_choice("--engine", text, {"auto", "inherit", "percpu", "user"})];
      });
  parser.option(
      "--max-threads", "N",
      fmt::format("Threads alive at once that get a row (default {})", kDefaultMaxThreads),
      [&](const std::string& text) {
        request.max_threads =
            static_cast<std::uint32_t>(parse_number("--max-threads", text, 1, kMostThreads));
      });
}

}  // namespace

void add_shared_options(Parser& parser, MeasureOptions& options, SharedFlags& flags) {
  add_target_options(parser, options, flags);
  add_time_options(parser, options.schedule);
  add_output_options(parser, options, flags);
  add_counting_options(parser, options.request);
}

void apply_shared_flags(const SharedFlags& flags, MeasureOptions& options) {
  Target& target = options.request.target;
  const bool cpus = flags.all_cpus || !target.cpus.empty();
  if (int{!flags.pids.empty()} + int{!flags.tids.empty()} + int{cpus} > 1)
    throw Error("the options name more than one kind of target", "use one of -p, -t, and -a or -C");
  if (options.schedule.interval_count && !options.schedule.interval_ns)
    throw Error("--interval-count needs intervals", "add -I MS");

  if (options.request.keys.mem && !options.request.sampling)
    throw Error("only samples have a memory level", "use `perftally record --by mem`");

  if (!flags.pids.empty()) {
    target.kind = Target::Kind::kProcesses;
    target.tasks = flags.pids;
  } else if (!flags.tids.empty()) {
    target.kind = Target::Kind::kThreads;
    target.tasks = flags.tids;
  } else {
    target.kind = cpus || options.command.empty() ? Target::Kind::kCpus : Target::Kind::kCommand;
  }
  target.follow_children = flags.follow_children.value_or(true);
  options.output.format = flags.format.value_or(Format::kTable);
  const Keys& keys = options.request.keys;
  options.in_machine_order =
      (flags.no_aggr || keys.node || keys.show_socket()) && !keys.need_task() && !keys.mem;
  if (options.in_machine_order && !flags.has_top) options.output.top_rows.reset();
  options.request.sysfs = sysfs_root();
}

}  // namespace perftally
