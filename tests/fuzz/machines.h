// Small sysfs trees, which last as long as the process.
#pragma once

#include <string>

namespace perftally::test {

// Each has four CPUs on two sockets, some boxes and some tracepoints.
enum class Machine {
  kPlain,   // one kind of core
  kHybrid,  // two, and loads that need a leader
  kIbs,     // AMD's sampling
  kNamed,   // as the first, but libpfm has tables for it
};

std::string sysfs_of(Machine machine);

}  // namespace perftally::test
