#include "commands/doctor/print_machine.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "base/strings.h"
#include "commands/doctor/print_diagnosis.h"
#include "formats/escape.h"
#include "formats/key_fields.h"
#include "formats/table/grid.h"

namespace perftally {
namespace {

void write_dies(const Topology& topology, const Sink& sink) {
  struct Members {
    std::set<Core> cores;
    std::set<Node> nodes;
    CpuList cpus;
  };
  std::map<CpuLocation, Members> dies;
  for (const auto& [cpu, cpu_location] : topology.locations()) {
    Members& die = dies[cpu_location.restricted_to({.die = true})];
    die.cores.insert(cpu_location.core);
    die.nodes.insert(cpu_location.node);
    die.cpus.push_back(cpu);
  }
  const auto lines = [&](const EmitLine& emit) {
    emit({.cells = {"DIE", "CORES", "NODES", "CPUS"}});
    for (const auto& [cpu_location, die] : dies) {
      std::vector<std::string> nodes;
      for (const Node node : die.nodes) nodes.push_back(std::to_string(raw(node)));
      emit({.cells = {location_name(cpu_location), std::to_string(die.cores.size()),
                      join(nodes, ","), format_cpu_list(die.cpus)}});
    }
  };
  write_grid({.columns = {Align::kLeft, Align::kRight, Align::kLeft, Align::kLeft}, .lines = lines},
             sink);
}

void write_pmus(const std::vector<PmuFamily>& pmus, const Sink& sink) {
  const auto lines = [&](const EmitLine& emit) {
    emit({.cells = {"PMU", "KIND", "INSTANCES", "CPUS"}});
    for (const PmuFamily& pmu : pmus)
      emit({.cells = {printable(pmu.name), pmu.is_core ? "core" : "uncore",
                      std::to_string(pmu.instances), format_cpu_list(pmu.cpus)}});
  };
  write_grid({.columns = {Align::kLeft, Align::kLeft, Align::kRight, Align::kLeft}, .lines = lines},
             sink);
}

}  // namespace

void write_machine_table(const Machine& machine, const std::optional<Diagnosis>& diagnosis,
                         const Sink& sink) {
  if (diagnosis)
    write_diagnosis_table(*diagnosis, sink);
  else
    sink("SYSFS_PATH names another machine's sysfs, so nothing was tried.\n\n");
  const Topology& topology = machine.topology;
  sink(fmt::format("Online: {}, {}, {}, {}, {}\n",
                   count_of(topology.count({.socket = true}), "socket"),
                   count_of(topology.count({.die = true}), "die"),
                   count_of(topology.count({.core = true}), "core"),
                   count_of(topology.locations().size(), "CPU"),
                   count_of(topology.count({.node = true}), "memory node")));
  if (!topology.locations().empty()) {
    sink("\n");
    write_dies(topology, sink);
  }
  sink("\n");
  if (machine.pmus.empty()) return sink("There is no core or uncore PMU.\n");
  write_pmus(machine.pmus, sink);
}

void write_machine_json(const Machine& machine, const std::optional<Diagnosis>& diagnosis,
                        const Sink& sink) {
  const Topology& topology = machine.topology;
  sink(fmt::format(
      R"({{"schema": 1, "topology": {{"cpus": {}, "cores": {}, "dies": {}, "sockets": {}}},)",
      topology.locations().size(), topology.count({.core = true}), topology.count({.die = true}),
      topology.count({.socket = true})));

  sink("\n \"places\": [");
  std::string_view comma;
  for (const auto& [cpu, cpu_location] : topology.locations())
    sink(fmt::format(R"({}{}{{"cpu": {}, "socket": {}, "die": {}, "core": {}, "node": {}}})",
                     std::exchange(comma, ","), "\n  ", raw(cpu), raw(cpu_location.socket),
                     raw(cpu_location.die), raw(cpu_location.core), raw(cpu_location.node)));

  sink("],\n \"pmus\": [");
  comma = "";
  for (const PmuFamily& pmu : machine.pmus)
    sink(fmt::format(R"({}{}{{"name": {}, "kind": "{}", "boxes": {}, "cpus": {}}})",
                     std::exchange(comma, ","), "\n  ", json_string(pmu.name),
                     pmu.is_core ? "core" : "uncore", pmu.instances, json_array(pmu.cpus)));
  sink("]");
  if (diagnosis) write_diagnosis_fields(*diagnosis, sink);
  sink("}\n");
}

}  // namespace perftally
