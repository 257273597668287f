#include "commands/serve/requests.h"

#include "base/error.h"
#include "events/memory_events.h"
#include "events/parse/resolve.h"
#include "events/parse/syntax.h"

namespace perftally {
namespace {

bool is_for_weights(const std::string& group, const Request& asked) {
  for (const EventGroup& resolved : resolve_events(group, asked.sysfs))
    for (const Event& event : resolved.events)
      if (event.counts_only_when_sampled() ||
          (asked.weights && event.needs_pmu() && !event.uncore && !event.is_tool()))
        return true;
  return false;
}

// Where rows need more than read(), the `auto` engine could fall back to estimates from samples.
Request with_exact_engine(Request request) {
  if (request.sampling || request.keys.need_task() || request.target.cgroups.any())
    request.engine = EngineKind::kPercpu;
  request.target.skips_isolated = true;
  return request;
}

}  // namespace

Keys parse_series_keys(std::string_view text) {
  Keys keys;
  try {
    keys = parse_keys(text);
  } catch (const Error& error) {
    throw Error(error.what(),
                "the keys of serve are cgroup, comm, cpu, core, die, socket and node, with commas "
                "between");
  }
  if (keys.thread || keys.process)
    throw Error("serve has no series by thread or process, as their number has no bound",
                "use --by comm or --by cgroup; `perftally top` shows threads and processes");
  if (keys.need_code())
    throw Error("serve has no series by function or binary",
                "its profiles at /debug/pprof/profile have those");
  if (keys.mem)
    throw Error("serve has no series by memory level, which only samples have",
                "use `perftally record --by mem`");
  return keys;
}

std::vector<Request> counting_requests(const Request& asked) {
  Request counted = asked;
  if (!counted.keys.any()) counted.keys.cgroup = true;
  counted.events.clear();
  Request sampled = counted;
  sampled.sampling = true;
  counted.weights = false;

  for (const std::string& list : asked.events) {
    // Resolve the whole list first, so that an error shows it as it was typed.
    resolve_events(list, asked.sysfs);
    for (const GroupSyntax& group : parse_events(list)) {
      const std::string text = format_group(group);
      (is_for_weights(text, asked) ? sampled : counted).events.push_back(text);
    }
  }
  if (asked.events.empty()) {
    counted.events = {"cpu-clock,page-faults,context-switches"};
    counted.optional_events = {"cycles,instructions"};
    if (asked.weights) sampled.events = {std::string(kMemLoads)};
  }
  if (sampled.events.empty() && asked.weights)
    throw Error("-W asks for weights, and none of these events has weights",
                "add an event of a hardware PMU, such as -e mem-loads");
  if (sampled.events.empty() && asked.rate)
    throw Error("-F and -c set how often weights are sampled, but no event here has weights",
                "add -e mem-loads; --profile-freq sets the rate of profiles");

  std::vector<Request> requests;
  for (const Request& request : {counted, sampled})
    if (!request.events.empty()) requests.push_back(with_exact_engine(request));
  return requests;
}

// The rows are by name and cgroup, since rows by thread would grow with every new thread.
Request profile_request(const Request& asked, std::uint64_t frequency) {
  constexpr std::uint32_t kMaxProfileStacks = 65536;
  constexpr std::uint64_t kMaxProfileSymbolBytes = 512 << 20;
  return with_exact_engine({.events = {"cpu-clock"},
                            .target = asked.target,
                            .keys = {.comm = true, .cgroup = true},
                            .sampling = true,
                            .stacks = {.kind = StackPlan::Kind::kFramePointers,
                                       .max_stacks = kMaxProfileStacks,
                                       .symbolize_options = {.max_bytes = kMaxProfileSymbolBytes}},
                            .rate = SampleRate{SampleRate::Kind::kFrequency, frequency},
                            .max_threads = asked.max_threads,
                            .sysfs = asked.sysfs});
}

}  // namespace perftally
