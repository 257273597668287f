#include "tenants.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace workload {
namespace {

void enter_cgroup(const std::string& folder) {
  const int file = open((folder + "/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0 || write(file, "0", 1) != 1) die("cgroup.procs");
  close(file);
}

}  // namespace

void visits(const Arguments& arguments) {
  touch(1);
  for (std::size_t at = 1; at < arguments.size(); at += 2) {
    enter_cgroup(arguments[at]);
    touch(number(arguments, at + 1));
    enter_cgroup(arguments[0]);
  }
}

void tenants(const Arguments& arguments) {
  for (long made = 0; made < number(arguments, 1); ++made) {
    const std::string folder = arguments[0] + "/tenant" + std::to_string(made);
    if (mkdir(folder.c_str(), 0755) != 0) die("mkdir");
    run_process("tenant", 0, [&] {
      enter_cgroup(folder);
      touch(number(arguments, 2));
    });
    if (arguments.at(3) == "remove" && rmdir(folder.c_str()) != 0) die("rmdir");
  }
}

void resident(const Arguments& arguments) {
  enter_cgroup(arguments.at(0));
  for (;; usleep(100'000)) touch(10);
}

void relay(const Arguments& arguments) {
  std::vector<std::array<int, 2>> pipes(arguments.size() - 1);
  for (auto& ends : pipes)
    if (pipe(ends.data()) != 0) die("pipe");
  pin(0);
  char byte = 0;
  for (std::size_t at = 0; at < pipes.size(); ++at) {
    Report& report = new_report("runner");
    if (fork() != 0) continue;
    enter_cgroup(arguments[at + 1]);
    begin(report);
    for (long round = number(arguments, 0); round >= 0; --round) {
      if (read(pipes[at][0], &byte, 1) != 1) die("read");
      if (write(pipes[(at + 1) % pipes.size()][1], &byte, 1) != 1) die("write");
      if (report.start.switches == 0) report.start = own_usage();
    }
    finish(report);
  }
  if (write(pipes.front()[1], &byte, 1) != 1) die("write");
  while (wait(nullptr) > 0) continue;
}

}  // namespace workload
