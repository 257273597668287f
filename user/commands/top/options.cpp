#include "commands/top/options.h"

#include "base/clock.h"
#include "cli/options/duration.h"
#include "events/requested_events.h"

namespace perftally {
namespace {

constexpr const char* kTopExamples =
    "  perftally top\n"
    "  perftally top --by cgroup --sort page-faults\n"
    "  perftally top -p 410 -e cycles,instructions,cache-misses -I 500ms\n"
    "  perftally top --by process --filter 'nginx|postgres'\n"
    "  perftally top -M 'faults_per_ms=page-faults/cpu-clock' --sort faults_per_ms\n"
    "  perftally top --per-die -M memory_bandwidth\n"
    "  perftally top -- make -j8";

constexpr std::uint64_t kTopMinIntervalNs = 10 * kNsPerMs;
constexpr std::uint64_t kTopMaxIntervalNs = kNsPerSecond * 24 * 3600;

void add_top_times(Parser& parser, Schedule& schedule) {
  parser.section("Time");
  schedule.interval_ns = kNsPerSecond;
  parser.option("-I,--interval-print", "TIME",
                "The time that each screen covers; 1s (default), or bare milliseconds",
                [&](const std::string& text) {
                  schedule.interval_ns = parse_duration("-I", text, DefaultUnit::kMilliseconds,
                                                        kTopMinIntervalNs, kTopMaxIntervalNs);
                });
  add_interval_count_option(parser, schedule, "Stop after N intervals, and print the last");
  add_timeout_option(parser, schedule);
}

void add_top_view(Parser& parser, Request& request, TopView& view) {
  parser.section("The first view (press ? for the keys that change it)");
  parser.option("--by", "KEYS",
                "Rows by thread (default), process, comm, cgroup, cpu, core, die, socket or node",
                [&](const std::string& text) {
                  request.keys |= parse_keys(text);
                  if (request.keys.mem || request.keys.need_code())
                    throw Error("top takes no samples, so it has no rows by code or memory level",
                                "use `perftally record -I 1s --by " + text + "`");
                });
  add_key_flags(parser, request.keys);
  parser.flag("-A,--no-aggr", "The same as --by cpu", [&] { request.keys.cpu = true; });
  parser.option("--sort", "COLUMN", "cpu%, an event, a metric, or a key such as pid or command",
                [&](const std::string& text) { view.sort = text; });
  parser.allow_once("top sorts by one column");
  parser.flag("--reverse", "Smallest values first", [&] { view.reversed = true; });
  parser.option("--filter", "TEXT", "Only rows that contain this; a|b for either, !a for the rest",
                [&](const std::string& text) { view.filter = text; });
  parser.allow_once("join them as a|b");
}

void choose_top_events(const std::vector<std::string>& metrics, TopOptions& options) {
  Request& request = options.measure.request;
  bool has_clock = false;
  for (const EventGroup& group : requested_events(request))
    for (const Event& event : group.events) has_clock |= event.is_clock() && !event.uncore;
  if (!has_clock)
    request.optional_events = {request.target.is_tasks() ? "task-clock" : "cpu-clock"};

  const auto check = [&](const std::string& name) {
    Request probe = request;
    probe.inputs = {name};
    requested_events(probe);
  };
  for (const std::string& text : metrics) options.metrics.add_metrics(text, check);
  request.inputs = options.metrics.events();
}

}  // namespace

std::optional<TopOptions> parse_top(std::span<const std::string> arguments) {
  TopOptions options;
  MeasureOptions& measure = options.measure;
  SharedFlags flags;
  std::vector<std::string> metrics;
  Parser parser("top", "Show the exact counts of threads, processes, cgroups or dies, live.",
                kTopExamples);
  add_target_options(parser, measure, flags);
  add_top_times(parser, measure.schedule);
  add_top_view(parser, measure.request, options.view);
  add_counting_options(parser, measure.request);
  parser.option("-M,--metrics", "METRICS", "Names such as ipc, or your own as NAME=FORMULA",
                [&](const std::string& text) { metrics.push_back(text); });
  add_merge_option(parser, measure.request.merge);
  parser.flag("-v,--verbose", "Say why each choice was made, among the warnings",
              [&] { measure.view.verbose = true; });

  auto command = parser.parse(arguments);
  if (!command) return std::nullopt;
  measure.command = std::move(*command);
  apply_shared_flags(flags, measure);
  if (measure.request.keys.any())
    options.view.keys = options.view.first_keys = measure.request.keys;
  choose_top_events(metrics, options);
  return options;
}

}  // namespace perftally
