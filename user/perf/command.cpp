#include "perf/command.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <sstream>

namespace perftally {
namespace {

[[noreturn]] void run_child(int channel, char* const* argv,
                            const std::function<void()>& before_exec) {
  // The channel closes without a byte if perftally gives up or dies.
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1) _exit(kCannotRun);
  before_exec();
  execvp(argv[0], argv);
  const int code = errno;
  send(channel, &code, sizeof code, MSG_NOSIGNAL);
  _exit(code == ENOENT ? kNotFound : kCannotRun);
}

Error fork_error(int code) {
  return system_error("cannot start the command", code,
                      code == EAGAIN ? "raise `ulimit -u` or the cgroup's pids.max" : "");
}

bool is_stopped(Pid child) {
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(raw(child)), &info, WSTOPPED | WNOHANG | WNOWAIT);
  return info.si_pid != 0;
}

}  // namespace

std::optional<std::string> find_program(const std::string& program) {
  std::vector<std::string> paths{program};
  if (program.find('/') == std::string::npos) {
    paths.clear();
    const char* search = std::getenv("PATH");
    // As in execvp(), an empty entry is the current directory, and blanks are part of a name.
    std::istringstream entries(std::string(search != nullptr ? search : "/bin:/usr/bin") + ":");
    for (std::string directory; std::getline(entries, directory, ':');)
      paths.push_back(fmt::format("{}/{}", directory.empty() ? "." : directory, program));
  }
  for (const std::string& path : paths) {
    struct stat file {};
    if (stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && access(path.c_str(), X_OK) == 0)
      return path;
  }
  return std::nullopt;
}

bool changes_identity(const std::string& program) {
  const std::optional<std::string> path = find_program(program);
  struct stat file {};
  if (!path || stat(path->c_str(), &file) != 0) return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid());
}

LaunchError::LaunchError(const std::string& program, int code)
    : Error(fmt::format("cannot run '{}': {}", program, describe_errno(code)),
            code == ENOENT ? "check its name and PATH; its arguments are separate words" : ""),
      exit_status_(code == ENOENT ? kNotFound : kCannotRun) {}

std::vector<char*> make_argv(std::vector<std::string>& arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  return argv;
}

Command::Command(std::vector<std::string> arguments, const std::function<void()>& before_exec,
                 const Spawn& spawn)
    : program_(arguments.at(0)) {
  const std::vector<char*> argv = make_argv(arguments);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    checked_fd(-1, "cannot start the command");
  channel_ = Fd(ends[0]);
  Fd child_end(ends[1]);

  const pid_t child = fork();
  if (child < 0) throw fork_error(errno);
  if (child == 0) {
    channel_ = Fd();
    if (spawn) {
      before_exec();
      spawn(child_end.get());
    }
    run_child(child_end.get(), argv.data(), before_exec);
  }
  child_end = Fd();
  pid_ = Pid{child};
  if (spawn) adopt_spawned_process();
  process_ = ProcessHandle::open(pid_);
  if (!process_) {
    const int code = errno;
    channel_ = Fd();
    wait();
    throw system_error("cannot watch the command", code);
  }
}

void Command::adopt_spawned_process() {
  TEMP_FAILURE_RETRY(waitpid(raw(pid_), nullptr, 0));
  int answer = 0;
  if (recv(channel_.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer)
    throw Error("cannot start the command: the process that starts it has died",
                "check the limits on memory and file descriptors with `ulimit -a`");
  if (answer < 0) throw fork_error(-answer);
  pid_ = Pid{answer};
}

Command::~Command() {
  if (reaped_) return;
  process_->send(SIGKILL);
  wait();
}

void Command::release() {
  const Fd channel = std::move(channel_);
  send(channel.get(), "", 1, MSG_NOSIGNAL);
  // If someone stops the child before its exec, return, so that signals and timeouts still work.
  constexpr int kPollMs = 100;
  while (!is_ready(channel.get(), POLLIN, kPollMs))
    if (is_stopped(pid_)) return;
  int code = 0;
  if (TEMP_FAILURE_RETRY(read(channel.get(), &code, sizeof code)) != sizeof code) return;
  wait();
  throw LaunchError(program_, code);
}

int Command::wait() {
  int status = 0;
  TEMP_FAILURE_RETRY(wait4(raw(pid_), &status, 0, &usage_));
  reaped_ = true;
  if (WIFSIGNALED(status)) fatal_signal_ = WTERMSIG(status);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace perftally
