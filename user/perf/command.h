// Launches the command that is to be measured. The child waits before its exec until perftally has
// opened the events on it.
#pragma once

#include <sys/resource.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "host/tasks.h"

namespace perftally {

// The exit statuses that a shell uses for a command that it cannot run or find.
inline constexpr int kCannotRun = 126;
inline constexpr int kNotFound = 127;

// Thrown when the command's exec fails.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& program, int code);

  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

// Searches PATH for the program, as a shell would.
std::optional<std::string> find_program(const std::string& program);

// Whether the program is setuid or setgid to another user or group than the caller's.
bool changes_identity(const std::string& program);

// Returns pointers into `arguments`, and a final null, as exec takes them.
std::vector<char*> make_argv(std::vector<std::string>& arguments);

class Command {
 public:
  // Lets the forked child hand the command to another process. The function does not return. It
  // must create a second child of perftally, send the second child's pid (or -errno) as an int on
  // `channel`, and exit. The second child waits for a byte on `channel`, calls exec, and sends the
  // errno if the exec fails.
  using Spawn = std::function<void(int channel)>;

  // Forks, so the caller must have no other thread yet. The child calls `before_exec` last of all,
  // or just before `spawn` if that is set.
  Command(std::vector<std::string> arguments, const std::function<void()>& before_exec,
          const Spawn& spawn = {});
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  // Kills and reaps a child that is still there.
  ~Command();

  Pid pid() const { return pid_; }
  const ProcessHandle& process() const { return *process_; }
  bool running() const { return !channel_ && !reaped_; }

  // Lets the child exec, and returns once the exec is done or the child has been stopped. Throws
  // LaunchError if the exec fails.
  void release();
  // Waits for the end. Returns the exit status, or 128 + the signal that ended it.
  int wait();
  // Lets a released child outlive this object.
  void detach() { reaped_ = true; }
  // These two are valid after wait(). The signal is 0 if the command exited normally.
  int fatal_signal() const { return fatal_signal_; }
  const rusage& usage() const { return usage_; }

 private:
  void adopt_spawned_process();

  std::string program_;
  Pid pid_{};
  std::optional<ProcessHandle> process_;
  // Carries one byte to the child, and the errno of a failed exec back.
  Fd channel_;
  bool reaped_ = false;
  int fatal_signal_ = 0;
  rusage usage_{};
};

}  // namespace perftally
