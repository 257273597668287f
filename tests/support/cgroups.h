// Cgroups that a test makes for its own processes, and removes.
#pragma once

#include "support/process.h"

namespace perftally::test {

// A new cgroup v2 below the caller's own, and what is made in it. A `name` is a path below it, and
// the empty one is itself.
class TestCgroup {
 public:
  TestCgroup();
  TestCgroup(const TestCgroup&) = delete;
  TestCgroup& operator=(const TestCgroup&) = delete;
  ~TestCgroup();

  // As /proc/PID/cgroup has it.
  std::string path(const std::string& name = {}) const;
  std::string folder(const std::string& name = {}) const;

  // Makes those above it too. Returns its path.
  std::string make(const std::string& name) const;
  // Waits until it is empty.
  void remove(const std::string& name) const;
  void move(pid_t pid, const std::string& name = {}) const;
  // A command that moves itself there, and then becomes `command`.
  Words inside(const std::string& name, const Words& command) const;

 private:
  std::string mount_;
  std::string path_;
};

}  // namespace perftally::test
