// The result of `perftally doctor`: the machine's topology and PMUs, what works for this user, how
// to fix what does not, and which engine each common request would get.
#pragma once

#include <string>
#include <vector>

#include "base/cpu_list.h"
#include "model/topology.h"

namespace perftally {

// A PMU that is tied to some CPUs. All instances of an uncore PMU form one family.
struct PmuFamily {
  std::string name;
  std::size_t instances = 0;
  bool is_core = false;
  CpuList cpus;
};

struct Machine {
  Topology topology;
  std::vector<PmuFamily> pmus;
};

struct Fix {
  // Shell commands, of which any one is enough. It is empty if no command can fix the problem.
  std::vector<std::string> commands;
  // What else the user should know or do. It is always set if `commands` is empty.
  std::string advice;

  bool operator==(const Fix&) const = default;
};

struct Check {
  // kUnknown means that another failed check keeps this one from being run.
  enum Status { kOk, kLimited, kMissing, kUnknown };

  std::string name;
  Status status = kOk;
  std::string finding;
  Fix fix;
};

// The outcome of opening a session as a command would, and closing it again.
struct EngineProbe {
  // The arguments, as a user would type them after `perftally`.
  std::string request;
  // This is empty if the request was refused.
  std::string engine;
  // Why other engines were skipped, and last why this one was chosen.
  std::vector<std::string> reasons;
  std::vector<std::string> warnings;
  std::string error;
  bool out_of_fds = false;
};

struct Diagnosis {
  std::string kernel_release;
  unsigned uid = 0;
  // The effective capabilities, among those that matter to perftally.
  std::vector<std::string> capabilities;
  std::vector<Check> checks;
  std::vector<EngineProbe> engine_probes;
};

}  // namespace perftally
