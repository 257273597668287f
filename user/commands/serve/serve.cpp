// `perftally serve`: count the machine for Prometheus, and give profiles over HTTP.
#include <fmt/core.h>

#include "base/error.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/options/duration.h"
#include "cli/options/options.h"
#include "cli/run/launcher.h"
#include "commands/serve/requests.h"
#include "commands/serve/service.h"
#include "host/cgroups.h"
#include "host/own_process.h"

namespace perftally {
namespace {

constexpr const char* kServeExamples =
    "  perftally serve\n"
    "  perftally serve --listen 127.0.0.1:9100 --by cgroup,comm --max-series 5000\n"
    "  perftally serve --for-each-cgroup '^system.slice/[^/]*$' -e cycles,instructions\n"
    "  perftally serve --by die -e uncore_imc/cas_count_read/\n"
    "  perftally serve --config /etc/perftally/serve.conf";

// Adds a numeric option whose default is the current `value`.
template <class Number>
void add_limit(Parser& parser, const std::string& name, const std::string& value_name,
               const std::string& help, Number& value, std::uint64_t min_value,
               std::uint64_t max_value) {
  parser.option(name, value_name, fmt::format("{} (default {})", help, value),
                [=, &value](const std::string& text) {
                  value = static_cast<Number>(parse_number(name, text, min_value, max_value));
                });
}

// Adds a duration option whose default is the current `ns`.
void add_time(Parser& parser, const std::string& name, const std::string& help, std::uint64_t& ns,
              std::uint64_t max_ns) {
  parser.option(name, "TIME",
                fmt::format("{} (default {}; a bare number is seconds)", help, format_duration(ns)),
                [=, &ns](const std::string& text) {
                  ns = parse_duration(name, text, DefaultUnit::kSeconds, kNsPerSecond, max_ns);
                });
}

void add_access_options(Parser& parser, AccessOptions& access,
                        std::optional<std::string>& token_file) {
  parser.section("Access (by default, only root and serve's user on this machine get profiles)");
  parser.option("--token-file", "FILE",
                "A secret that other clients send for a profile, as a bearer token or password",
                [&](const std::string& path) { token_file = path; });
  parser.allow_once("serve has one token");
  parser.flag("--require-token", "Require the token of root and serve's user too, as for a tunnel",
              [&] { access.requires_token = true; });
  parser.option("--allow-host", "NAMES", "Host names to accept on loopback, besides localhost",
                [&](const std::string& text) {
                  for (const std::string_view name : split(text, ", "))
                    access.host_names.push_back(parse_host_name(name));
                });
}

void add_served_target(Parser& parser, Request& request) {
  parser.section("Target (by default every CPU that is not isolated)");
  parser.flag("-a,--all-cpus", "The same as the default", [] {});
  parser.option("-C,--cpu", "CPUS", "Every task on these CPUs, such as 0,2-5",
                [&](const std::string& text) { add_cpus(text, request.target.cpus); });
  add_cgroup_options(parser, request);
}

void add_served_events(Parser& parser, Request& request) {
  parser.section("Counting");
  parser.option("-e,--event", "EVENTS", "Events and {groups}, in perf's syntax",
                [&](const std::string& text) { request.events.push_back(text); });
  add_limit(parser, "--max-threads", "N", "Threads alive at once whose counts are attributed",
            request.max_threads, 1, kThreadsLimit);
  parser.flag("-W,--weight", "Sample hardware events, for histograms such as of load latency",
              [&] { request.weights = true; });
  add_rate_options(parser, request.rate, " for weights");
}

}  // namespace

int run_serve(std::span<const std::string> arguments) {
  ServiceOptions options;
  Request& request = options.request;
  std::uint64_t max_profile_ns = options.profiles.seconds * kNsPerSecond;
  std::optional<std::string> token_file;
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
  add_access_options(parser, options.access, token_file);
  add_served_target(parser, request);
  add_served_events(parser, request);
  parser.section("Series");
  parser.option("--by", "KEYS", "Labels: cgroup (default), comm, cpu, core, die, socket or node",
                [&](const std::string& text) { request.keys |= parse_series_keys(text); });
  add_limit(parser, "--max-series", "N", "Series of each metric; the last one sums the rest",
            options.series.max_series, 1, 1'000'000);
  add_time(parser, "--retire-after", "Idle time after which a new series may replace one",
           options.series.idle_ns, kMaxDurationNs);
  parser.section("Profiles");
  add_limit(parser, "--max-profiles", "N", "How many may run at once; 0 turns them off",
            options.profiles.max_concurrent, 0, 16);
  add_time(parser, "--max-profile-seconds", "The longest profile", max_profile_ns,
           3600 * kNsPerSecond);
  add_limit(parser, "--profile-freq", "HZ", "Samples per second on each CPU",
            options.profile_frequency, 1, 10'000);
  if (!parser.parse(arguments)) return 0;

  const Messages messages = console_messages(verbose);
  if (token_file) options.access.token = Token::read(*token_file, messages);
  options.profiles.seconds = max_profile_ns / kNsPerSecond;
  request.sysfs = sysfs_root();
  request.target.skips_isolated = true;
  require_cgroups(request.target.cgroups);

  // These come before any thread starts, so that all inherit the signal mask and the affinity.
  const Launcher launcher;
  tune_malloc();
  avoid_cpus(planned_target(request).skipped_cpus);

  Service service(options, messages);
  const CpuCoverage& coverage = service.initial_coverage();
  print_plain(fmt::format("perftally: counting on {}{}", describe_coverage(coverage),
                          coverage.isolated.empty() ? "" : "; -C can name isolated CPUs too"));
  print_plain(fmt::format("perftally: listening on http://{}", service.address().text()));
  service.run(launcher.signals().fd());
  return 0;
}

}  // namespace perftally
