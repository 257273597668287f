#include "commands/serve/cpu_coverage.h"

#include <fmt/core.h>

#include <array>

#include "base/files.h"
#include "base/strings.h"

namespace perftally {
namespace {

struct CpuState {
  CpuList CpuCoverage::*cpus;
  std::string_view name;
};

constexpr std::array kCpuStates{CpuState{&CpuCoverage::covered, "covered"},
                                CpuState{&CpuCoverage::isolated, "isolated"},
                                CpuState{&CpuCoverage::not_selected, "not selected"},
                                CpuState{&CpuCoverage::offline, "offline"}};

}  // namespace

CpuCoverage read_cpu_coverage(const Target& target, const std::string& sysfs,
                              const CpuList& missing) {
  const CpuList online = online_cpus(sysfs);
  const CpuList present =
      parse_cpu_list(read_sysfs_attribute(sysfs + "/devices/system/cpu/present").value_or(""));
  CpuCoverage coverage;
  for (const Cpu cpu : unite(online, present)) {
    if (!holds(online, cpu) || (target.wants(cpu) && holds(missing, cpu)))
      coverage.offline.push_back(cpu);
    else if (target.wants(cpu))
      coverage.covered.push_back(cpu);
    else
      (holds(target.skipped_cpus, cpu) ? coverage.isolated : coverage.not_selected).push_back(cpu);
  }
  return coverage;
}

std::string describe_coverage(const CpuCoverage& coverage) {
  const std::string covered = format_cpu_list(coverage.covered);
  std::vector<std::string> left_out;
  for (const CpuState& state : std::span(kCpuStates).subspan(1))
    if (const CpuList& cpus = coverage.*state.cpus; !cpus.empty())
      left_out.push_back(fmt::format("{} ({})", format_cpu_list(cpus), state.name));
  if (left_out.empty()) return fmt::format("all CPUs ({})", covered);
  return fmt::format("CPU{} {}, without {}", coverage.covered.size() == 1 ? "" : "s", covered,
                     join(left_out, " and "));
}

void write_cpu_coverage(const CpuCoverage& coverage, Exposition& out) {
  out.begin("perftally_counting_cpus", Exposition::Kind::kGauge,
            "The machine's CPUs, by whether the counts cover them or why they do not.");
  for (const CpuState& state : kCpuStates)
    out.sample(prometheus_label("state", state.name), (coverage.*state.cpus).size());
  out.begin("perftally_counting_cpu_covered", Exposition::Kind::kGauge,
            "1 for each CPU that the counts cover, and 0 for each that they leave out.");
  for (const CpuState& state : kCpuStates)
    for (const Cpu cpu : coverage.*state.cpus)
      out.sample(prometheus_label("cpu", std::to_string(raw(cpu))),
                 state.cpus == &CpuCoverage::covered ? 1 : 0);
}

}  // namespace perftally
