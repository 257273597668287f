// Cgroups that a test makes for its own processes, and removes.
#pragma once

#include "support/process.h"

namespace perftally::test {

// A new cgroup v2 below the caller's own. A `name` is a path relative to it, and the empty name
// means the cgroup itself.
class TestCgroup {
 public:
  TestCgroup();
  TestCgroup(const TestCgroup&) = delete;
  TestCgroup& operator=(const TestCgroup&) = delete;
  ~TestCgroup();

  // path() is the cgroup's name in /proc/PID/cgroup. folder() is its directory under the mount.
  std::string path(const std::string& name = {}) const;
  std::string folder(const std::string& name = {}) const;

  // Creates the cgroup and its parents, and returns its path.
  std::string make(const std::string& name) const;
  // Waits until the cgroup is empty, and removes it.
  void remove(const std::string& name) const;
  void move(pid_t pid, const std::string& name = {}) const;
  // Returns a command that moves itself into the cgroup, and then execs `command`.
  Words inside(const std::string& name, const Words& command) const;

 private:
  std::string mount_;
  std::string path_;
};

}  // namespace perftally::test
