// The sysfs tree of a made-up x86 server.
#pragma once

#include "support/sysfs.h"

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

// Two sockets of four CPUs, the cores' PMU, and one tracepoint.
class FakeServer : public FakeSysfs {
 public:
  explicit FakeServer(ProcessorId processor);

  // It is read from CPUs 0 and 4, and has the fields that most boxes have.
  void add_box(const std::string& name, int type, const Words& more = {}) const;
  // uncore_imc_0 and so on, from type 20.
  void add_memory_controllers(int count) const;
};

}  // namespace perftally::test
