#include "commands/compare/spawner.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/clock.h"
#include "base/error.h"
#include "base/wide.h"
#include "perf/command.h"

namespace perftally {
namespace {

// The spawner's arguments. The assignments are followed by the program's path and its words.
enum SpawnerArgument { kChannelFd = 1, kPipeFd, kSignalMask, kAssignmentCount, kFirstAssignment };

struct StateBeforeExec {
  rusage usage;
  timespec time;
};

// Runs in the process that becomes the command. `path` is followed by the command's words.
//
// A page fault after getrusage() would raise the peak, and pass for the command's. So this function
// lies within one page, and calls only syscall(), which is resident by then.
[[noreturn, gnu::noinline, gnu::aligned(4096)]] void exec_when_released(int channel, int state_pipe,
                                                                        std::uint64_t signal_mask,
                                                                        char** path) {
  char** const words = path + 1;
  char** const environment = environ;
  // The channel closes without a byte if perftally gives up or dies.
  char go = 0;
  if (syscall(SYS_read, channel, &go, sizeof go) != 1) _exit(kCannotRun);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signal_mask, nullptr, sizeof signal_mask);

  StateBeforeExec state{};
  syscall(SYS_getrusage, RUSAGE_SELF, &state.usage);
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &state.time);
  syscall(SYS_write, state_pipe, &state, sizeof state);
  syscall(SYS_execve, *path, words, environment);
  if (errno == ENOEXEC) {
    // A script without a "#!" line goes to the shell, as it does with execvp().
    auto shell = std::to_array("/bin/sh");
    words[0] = std::exchange(*path, shell.data());
    execve(shell.data(), path, environment);
  }
  const int code = errno;
  send(channel, &code, sizeof code, MSG_NOSIGNAL);
  _exit(kCannotRun);
}

}  // namespace

void run_spawner(int argc, char** argv) {
  const auto number = [&](SpawnerArgument index) {
    return std::strtoull(argv[index], nullptr, 10);
  };
  // The arguments are wrong only if a user has given perftally that name.
  if (argc < kFirstAssignment + 2 ||
      number(kAssignmentCount) > static_cast<unsigned>(argc - kFirstAssignment - 2))
    _exit(kCannotRun);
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

Spawner::Spawner() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) checked_fd(-1, "cannot start the command");
  read_end_ = Fd(ends[0]);
  write_end_ = Fd(ends[1]);
}

void Spawner::exec(int channel, const std::string& path, const SimpleCommand& command,
                   const sigset_t& signal_mask) const {
  std::uint64_t kernel_mask = 0;
  std::memcpy(&kernel_mask, &signal_mask, sizeof kernel_mask);
  std::vector<std::string> arguments{std::string(kSpawnerName), std::to_string(channel),
                                     std::to_string(write_end_.get()), std::to_string(kernel_mask),
                                     std::to_string(command.assignments.size())};
  for (const std::vector<std::string>& part : {command.assignments, {path}, command.words})
    arguments.insert(arguments.end(), part.begin(), part.end());
  std::vector<char*> argv = make_argv(arguments);

  for (const int fd : {channel, write_end_.get()}) fcntl(fd, F_SETFD, 0);
  // AT_BASE is 0 if perftally was started as `ld.so perftally`, and /proc/self/exe is then ld.so.
  if (getauxval(AT_BASE) != 0) execv("/proc/self/exe", argv.data());
  // This large process must do instead. read_usage() then rejects any peak that may be its own.
  run_spawner(static_cast<int>(arguments.size()), argv.data());
}

CommandUsage Spawner::read_usage(const rusage& usage) const {
  StateBeforeExec before{};
  if (read(read_end_.get(), &before, sizeof before) != sizeof before)
    throw system_error("cannot read when the command started", errno);
  const CpuTimes all = times_of_rusage(usage);
  const CpuTimes launch = times_of_rusage(before.usage);
  CommandUsage own{.began_ns = to_ns(before.time),
                   .times = {saturating_sub(all.user_ns, launch.user_ns),
                             saturating_sub(all.system_ns, launch.system_ns)}};
  // The kernel updates its RSS counter in batches, and one batch may have been pending.
  constexpr long kBatchKib = 128;
  if (usage.ru_maxrss > before.usage.ru_maxrss + kBatchKib)
    own.peak_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  return own;
}

}  // namespace perftally
