// `perftally doctor`: shows what works on this machine for this user, and how to fix the rest.
#include "commands/doctor/doctor.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "cli/options/options.h"
#include "cli/output/destinations.h"
#include "commands/doctor/doctor_checks.h"
#include "commands/doctor/print_diagnosis.h"
#include "host/cpus.h"
#include "host/pmu.h"
#include "host/topology.h"

namespace perftally {
namespace {

Machine read_machine(const std::string& sysfs) {
  Machine machine{.topology = read_topology(sysfs)};
  for (const Pmu& pmu : Pmu::all(sysfs)) {
    const auto cpus = pmu.is_core() ? pmu.cpus().value_or(online_cpus(sysfs)) : pmu.cpumask();
    if (!cpus) continue;
    const std::string name(pmu.is_core() ? pmu.name() : pmu_family(pmu.name()));
    if (machine.pmus.empty() || machine.pmus.back().name != name)
      machine.pmus.push_back({.name = name, .is_core = pmu.is_core()});
    PmuFamily& family = machine.pmus.back();
    ++family.instances;
    family.cpus = unite(family.cpus, *cpus);
  }
  return machine;
}

// Sets the process up as a Launcher does for a real run, except that it blocks no signals.
void prepare_like_a_run() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  std::signal(SIGCHLD, SIG_DFL);
}

class DoctorCommand : public Subcommand {
 public:
  void declare(Parser& parser) override {
    parser.section("Output");
    add_output_options(parser, choices_);
  }

  int run(const RunContext& /*context*/) override {
    Destinations destinations(make_output_specs(choices_));
    const std::string sysfs = sysfs_root();
    const Machine machine = read_machine(sysfs);
    std::optional<Diagnosis> diagnosis;
    if (std::error_code ignored; std::filesystem::equivalent(sysfs, "/sys", ignored)) {
      prepare_like_a_run();
      diagnosis = diagnose();
    }
    destinations.write_and_close([&](std::size_t index, const Sink& sink) {
      const bool as_json = choices_.formats[destinations.output(index).format] == "json";
      (as_json ? write_doctor_json : write_doctor_table)(machine, diagnosis, sink);
    });
    return 0;
  }

 private:
  OutputChoices choices_{{"table", "json"}};
};

}  // namespace

const SubcommandSpec kDoctorCommand{
    .name = "doctor",
    .summary = "Show what works on this machine, and how to fix what does not",
    .description =
        "Show what works on this machine, which engine a run would get, and how to fix the rest.",
    .examples =
        "  perftally doctor\n"
        "  perftally doctor --format json | jq '.checks[] | select(.status != \"ok\")'\n"
        "  SYSFS_PATH=./copy-of-sys perftally doctor --format json",
    .create = create_subcommand<DoctorCommand>};

}  // namespace perftally
