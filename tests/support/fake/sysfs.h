// Builds a fake sysfs tree in a temporary directory, for tests of hardware that the machine lacks.
#pragma once

#include "support/process.h"

namespace perftally::test {

class FakeSysfs {
 public:
  const std::string& path() const { return folder_.path(); }
  // Returns a command prefix that makes perftally read this tree instead of /sys.
  Words launcher() const { return {"env", "SYSFS_PATH=" + path()}; }

  void write(const std::string& name, const std::string& text) const;
  // Each of `files` is "name=text", relative to the CPU's topology/ or the PMU's directory.
  void add_cpu(int cpu, const Words& files) const;
  void add_pmu(const std::string& name, const Words& files) const;

 private:
  void write_all(const std::string& folder, const Words& files) const;

  TempDir folder_;
};

}  // namespace perftally::test
