// `perftally doctor`: what works on this machine and for this user, and how to mend what does not.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/options.h"
#include "host/cpus.h"
#include "host/topology.h"
#include "output/machine.h"
#include "session/checkup.h"

namespace perftally {
namespace {

// What a Launcher does, but for holding back the signals that end a program.
void prepare_as_for_a_run() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  std::signal(SIGCHLD, SIG_DFL);
}

}  // namespace

int run_doctor(std::span<const std::string> arguments) {
  std::optional<bool> json;
  std::optional<std::string> path;
  Parser parser(
      "doctor",
      "Show what works here and for you, which engine a run would get, and how to mend each lack.",
      "  perftally doctor\n"
      "  perftally doctor --format json | jq '.checks[] | select(.status != \"ok\")'\n"
      "  SYSFS_PATH=./copy-of-sys perftally doctor --format json",
      Parser::Takes::kOptionsOnly);
  parser.section("Output");
  add_table_or_json_option(parser, json);
  add_output_option(parser, path);
  if (!parser.parse(arguments)) return 0;

  Destination destination(path, STDOUT_FILENO);
  const std::string sysfs = sysfs_root();
  const Machine machine = read_machine(sysfs);
  std::optional<Diagnosis> diagnosis;
  if (std::error_code ignored; std::filesystem::equivalent(sysfs, "/sys", ignored)) {
    prepare_as_for_a_run();
    diagnosis = diagnose();
  }
  const Sink sink = [&](std::string_view text) { destination.write(text); };
  (json.value_or(false) ? write_machine_json : write_machine_table)(machine, diagnosis, sink);
  destination.commit();
  return 0;
}

}  // namespace perftally
