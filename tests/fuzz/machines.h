// Small fake sysfs trees for the event fuzzer. They are removed when the process exits.
#pragma once

#include <string>

namespace perftally::test {

// Each has four CPUs on two sockets, some uncore PMUs and some tracepoints.
enum class Machine {
  kPlain,   // one core type
  kHybrid,  // two core types, and mem-loads needs an auxiliary leader
  kIbs,     // AMD's sampling
  kNamed,   // like kPlain, but libpfm has tables for it
};

std::string sysfs_of(Machine machine);

}  // namespace perftally::test
