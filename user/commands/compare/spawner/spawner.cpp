#include "commands/compare/spawner/spawner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "base/wide.h"
#include "commands/compare/spawner/process.h"
#include "perf/command.h"

namespace perftally {
namespace {

constexpr const char* kSpawnerName = "perftally-spawner";

// The program is beside perftally in a build, and in libexec once it is installed. It must belong
// to perftally's own owner, since other users could put one beside a copy of perftally in /tmp.
Fd open_spawner_program() {
  std::error_code ignored;
  const auto directory = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  struct stat own {};
  if (directory.empty() || stat("/proc/self/exe", &own) != 0) return {};
  for (const char* relative : {".", "../libexec/perftally"}) {
    const auto path = directory / relative / kSpawnerName;
    if (access(path.c_str(), X_OK) != 0) continue;
    Fd program(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat file {};
    if (fstat(program.get(), &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == own.st_uid)
      return program;
  }
  return {};
}

}  // namespace

Spawner::Spawner() : program_(open_spawner_program()) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) checked_fd(-1, "cannot start the command");
  read_end_ = Fd(ends[0]);
  write_end_ = Fd(ends[1]);
}

void Spawner::exec(int channel, const std::string& path, const SimpleCommand& command,
                   const sigset_t& signal_mask) const {
  std::uint64_t kernel_mask = 0;
  std::memcpy(&kernel_mask, &signal_mask, sizeof kernel_mask);
  std::vector<std::string> arguments{kSpawnerName, std::to_string(channel),
                                     std::to_string(write_end_.get()), std::to_string(kernel_mask),
                                     std::to_string(command.assignments.size())};
  for (const std::vector<std::string>& part : {command.assignments, {path}, command.words})
    arguments.insert(arguments.end(), part.begin(), part.end());
  std::vector<char*> argv = make_argv(arguments);

  for (const int fd : {channel, write_end_.get()}) fcntl(fd, F_SETFD, 0);
  fexecve(program_.get(), argv.data(), environ);
  // Without the program, this large process forks instead. read_usage() then rejects any peak that
  // may be perftally's.
  run_spawner(argv.data());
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
  // The kernel updates its RSS counter in batches, so pages from before the exec may be added late.
  // A copy of perftally touches more of those than the small program.
  const long margin_kib = program_ ? 128 : 1024;
  if (usage.ru_maxrss > before.usage.ru_maxrss + margin_kib)
    own.peak_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  return own;
}

}  // namespace perftally
