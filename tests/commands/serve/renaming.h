// A process that keeps renaming itself, and the memory of the process that counts it. The tests of
// `top` use this too, so all of it is inline.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "support/process.h"

namespace perftally::test {

// A child calls `prepare` with its pid, and then renames itself `count` times. It pauses now and
// then, so that few of its rows are lost in a full BPF ring buffer.
inline void rename_repeatedly(
    int count, const std::function<void(pid_t)>& prepare = [](pid_t) {}) {
  const pid_t child = fork();
  if (child == 0) {
    prepare(getpid());
    for (int name = 0; name < count; ++name) {
      prctl(PR_SET_NAME, ("request-" + std::to_string(name)).c_str());
      if (name % 2000 == 0) usleep(10'000);
    }
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

inline long peak_resident_mb(pid_t pid) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
  return std::stol(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

// Whether none of its threads has work to do.
inline bool is_asleep(pid_t pid) {
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task"))
    if (read_file(thread.path() / "status").find("State:\tS") == std::string::npos) return false;
  return true;
}

}  // namespace perftally::test
