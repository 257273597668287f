// The sysfs tree of a fake x86 server, for tests of vendor event names and uncore events.
#pragma once

#include "support/fake/sysfs.h"

namespace perftally::test {

// The kernel's number for the vendor, the family and the model.
struct ProcessorId {
  int vendor = 0;
  int family = 0;
  int model = 0;
};

inline constexpr ProcessorId kBroadwellServer{0, 6, 0x4f};
inline constexpr ProcessorId kSkylakeServer{0, 6, 0x55};
inline constexpr ProcessorId kZen3{2, 25, 1};

// It has two sockets of four CPUs, a core PMU, and one tracepoint.
class FakeServer : public FakeSysfs {
 public:
  explicit FakeServer(ProcessorId processor);

  // Adds an uncore PMU instance with the cpumask 0,4 and the usual format fields.
  void add_box(const std::string& name, int type, const Words& more = {}) const;
  // Adds uncore_imc_0 and so on, with types from 20.
  void add_memory_controllers(int count) const;
};

}  // namespace perftally::test
