#include "commands/compare/spawner/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace perftally {
namespace {

// Runs in the process that becomes the command. `path` is followed by the command's words.
[[noreturn]] void exec_when_released(int channel, int state_pipe, std::uint64_t signal_mask,
                                     char** path) {
  char** const words = path + 1;
  // The channel closes without a byte if perftally gives up or dies.
  char go = 0;
  if (syscall(SYS_read, channel, &go, sizeof go) != 1) _exit(EXIT_FAILURE);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signal_mask, nullptr, sizeof signal_mask);

  // These call syscall(), which is resident by now. A page fault after getrusage() would raise the
  // peak, and could pass for the command's.
  StateBeforeExec state{};
  syscall(SYS_getrusage, RUSAGE_SELF, &state.usage);
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &state.time);
  syscall(SYS_write, state_pipe, &state, sizeof state);
  syscall(SYS_execve, *path, words, environ);
  if (errno == ENOEXEC) {
    // A script without a "#!" line goes to the shell, as it does with execvp().
    auto shell = std::to_array("/bin/sh");
    words[0] = std::exchange(*path, shell.data());
    execve(shell.data(), path, environ);
  }
  const int code = errno;
  send(channel, &code, sizeof code, MSG_NOSIGNAL);
  _exit(EXIT_FAILURE);
}

}  // namespace

void run_spawner(char** argv) {
  const auto number = [&](SpawnerArgument index) {
    return std::strtoull(argv[index], nullptr, 10);
  };
  const auto channel = static_cast<int>(number(kChannelFd));
  const auto state_pipe = static_cast<int>(number(kPipeFd));
  const std::uint64_t signal_mask = number(kSignalMask);
  char** const path = argv + kFirstAssignment + number(kAssignmentCount);
  // They are applied only now, so that one such as LD_PRELOAD does not affect the spawner.
  for (char** assignment = argv + kFirstAssignment; assignment != path; ++assignment)
    putenv(*assignment);
  for (const int fd : {channel, state_pipe}) fcntl(fd, F_SETFD, FD_CLOEXEC);

  // With CLONE_PARENT the new process is perftally's child, so perftally gets its status and usage.
  const long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
  if (pid == 0) exec_when_released(channel, state_pipe, signal_mask, path);
  const int answer = pid > 0 ? static_cast<int>(pid) : -errno;
  send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
  _exit(0);
}

}  // namespace perftally
