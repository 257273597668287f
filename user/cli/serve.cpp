// `perftally serve`: count the machine for Prometheus, and give profiles over HTTP.
#include <fmt/core.h>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/launcher.h"
#include "cli/options.h"
#include "host/cgroups.h"
#include "host/own_process.h"
#include "server/requests.h"
#include "server/service.h"

namespace perftally {
namespace {

constexpr const char* kServeExamples =
    "  perftally serve\n"
    "  perftally serve --listen 127.0.0.1:9100 --by cgroup,comm --max-series 5000\n"
    "  perftally serve --for-each-cgroup '^system.slice/[^/]*$' -e cycles,instructions\n"
    "  perftally serve --by die -e uncore_imc/cas_count_read/\n"
    "  perftally serve --config /etc/perftally/serve.conf";

// Its default is what `value` holds now.
template <class Number>
void add_limit(Parser& parser, const std::string& name, const std::string& value_name,
               const std::string& help, Number& value, std::uint64_t least, std::uint64_t most) {
  parser.option(name, value_name, fmt::format("{} (default {})", help, value),
                [=, &value](const std::string& text) {
                  value = static_cast<Number>(parse_number(name, text, least, most));
                });
}

void add_served_target(Parser& parser, Request& request) {
  parser.section("Target (by default every CPU that is not isolated)");
  parser.flag("-a,--all-cpus", "That default", [] {});
  parser.option("-C,--cpu", "CPUS", "Every task on these CPUs, such as 0,2-5",
                [&](const std::string& text) { add_cpus(text, request.target.cpus); });
  add_cgroup_options(parser, request);
}

void add_served_events(Parser& parser, Request& request) {
  parser.section("Counting");
  parser.option("-e,--event", "EVENTS", "Events and {groups}, in perf's syntax",
                [&](const std::string& text) { request.events.push_back(text); });
  add_limit(parser, "--max-threads", "N", "Threads alive at once whose counts are attributed",
            request.max_threads, 1, kMostThreads);
  parser.flag("-W,--weight", "Sample hardware events, for histograms such as of load latency",
              [&] { request.weights = true; });
  add_rate_options(parser, request.rate, " for weights");
}

}  // namespace

int run_serve(std::span<const std::string> arguments) {
  ServiceOptions options;
  Request& request = options.request;
  std::uint64_t idle_seconds = options.series.idle_ns / kNsPerSecond;
  bool verbose = false;

  Parser parser("serve",
                "Count the machine for Prometheus at /metrics, and give CPU profiles at "
                "/debug/pprof/profile?seconds=N.",
                kServeExamples, Parser::Takes::kOptionsOnly);
  parser.section("Server");
  parser.option("--listen", "HOST:PORT",
                fmt::format("Where to listen (default {})", options.address.text()),
                [&](const std::string& text) { options.address = parse_listen_address(text); });
  parser.read_config({"--all-cpus,--cpu", "--cgroup,--for-each-cgroup", "--freq,--count"});
  add_verbose_option(parser, verbose);
  add_served_target(parser, request);
  add_served_events(parser, request);
  parser.section("Series");
  parser.option("--by", "KEYS", "Labels: cgroup (default), comm, cpu, core, die, socket or node",
                [&](const std::string& text) {
                  require_lasting_keys(parse_keys(text));
                  request.keys |= parse_keys(text);
                });
  add_limit(parser, "--max-series", "N", "Series of each metric; the last one sums the rest",
            options.series.max_series, 1, 1'000'000);
  add_limit(parser, "--retire-after", "SECONDS", "When an idle series may give way to a new one",
            idle_seconds, 1, 365ULL * 24 * 3600);
  parser.section("Profiles");
  add_limit(parser, "--max-profiles", "N", "How many may run at once; 0 turns them off",
            options.profiles.at_once, 0, 16);
  add_limit(parser, "--max-profile-seconds", "SECONDS", "The longest", options.profiles.seconds, 1,
            3600);
  add_limit(parser, "--profile-freq", "HZ", "Samples per second on each CPU",
            options.profile_frequency, 1, 10'000);
  if (!parser.parse(arguments)) return 0;

  options.series.idle_ns = idle_seconds * kNsPerSecond;
  request.sysfs = sysfs_root();
  request.target.spares_isolated = true;
  require_cgroups(request.target.cgroups);

  // Threads inherit all of this.
  const Launcher launcher;
  allocate_frugally();
  stay_off(planned_target(request).spared_cpus);

  Service service(options, console_messages(verbose));
  print_plain(fmt::format("perftally: listening on http://{}", service.address().text()));
  service.run(launcher.signals().fd());
  return 0;
}

}  // namespace perftally
