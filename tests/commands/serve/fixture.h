// What the tests of `serve` share: workloads in cgroups of their own, and Prometheus's programs.
#pragma once

#include "commands/serve/served.h"
#include "support/cgroups.h"

namespace perftally::test {

class ServeTest : public KernelTest {
 protected:
  // Makes the cgroup, if need be, and has a process of it touch that many pages. Returns the page
  // faults that getrusage gives for its time there.
  long double fault_in(const std::string& name, long pages);
  std::string faults_of(const std::string& name);
  const TestCgroup& cgroups();

 private:
  std::optional<TestCgroup> cgroups_;
};

// "prometheus" or "promtool", as scripts/test.sh unpacks them, or else on PATH.
std::string prometheus_program(const std::string& name);
// For SetUp(). Skips the test without them.
void require_prometheus();
// What `promtool check metrics` finds.
std::string promtool_errors(const std::string& exposition);

// In the checkout's packaging/.
std::string packaged(const std::string& name);

// The ids of the BPF objects that the process holds, by bpftool's word for their kind.
std::multimap<std::string, std::string> bpf_objects_of(pid_t pid);

}  // namespace perftally::test
