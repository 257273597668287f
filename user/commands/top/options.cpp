#include "commands/top/options.h"

#include "base/clock.h"
#include "cli/options/duration.h"
#include "events/requested_events.h"

namespace perftally {
namespace {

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
  parser
      .option("--by", "KEYS",
              "Rows by thread (default), process, comm, cgroup, cpu, core, die, socket or node",
              [&](const std::string& text) {
                request.keys |= parse_keys(text);
                if (request.keys.mem || request.keys.need_code())
                  throw Error("top takes no samples, so it has no rows by code or memory level",
                              "use `perftally record -I 1s --by " + text + "`");
              })
      .holds(ValueType::kNames)
      .offers({"thread", "process", "comm", "cgroup", "cpu", "core", "die", "socket", "node"});
  add_key_flags(parser, request.keys);
  parser.flag("-A,--no-aggr", "The same as --by cpu", [&] { request.keys.cpu = true; });
  parser
      .option("--sort", "COLUMN", "cpu%, an event, a metric, or a key such as pid or command",
              [&](const std::string& text) { view.sort = text; })
      .once("top sorts by one column");
  parser.flag("--reverse", "Smallest values first", [&] { view.reversed = true; });
  parser
      .option("--filter", "TEXT", "Only rows that contain this; a|b for either, !a for the rest",
              [&](const std::string& text) { view.filter = text; })
      .once("join them as a|b");
}

void choose_top_events(TopOptions& options) {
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
  for (const std::string& text : options.metric_texts) options.metrics.add_metrics(text, check);
  request.inputs = options.metrics.events();
}

}  // namespace

void declare_top_options(Parser& parser, TopOptions& options) {
  MeasureOptions& measure = options.measure;
  add_target_options(parser, measure);
  add_top_times(parser, measure.schedule);
  add_top_view(parser, measure.request, options.view);
  add_counting_options(parser, measure.request);
  add_metrics_option(parser, options.metric_texts);
  add_merge_option(parser, measure.request.merge);
  parser.flag("-v,--verbose", "Say why each choice was made, among the warnings",
              [&] { measure.view.verbose = true; });
}

void resolve_top_options(TopOptions& options) {
  MeasureOptions& measure = options.measure;
  choose_target(measure);
  if (measure.request.keys.any())
    options.view.keys = options.view.first_keys = measure.request.keys;
  choose_top_events(options);
}

}  // namespace perftally
