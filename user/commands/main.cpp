// The program's entry point: finds the command, and turns errors into messages and exit statuses.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>
#include <vector>

#include "base/resource_limits.h"
#include "base/strings.h"
#include "cli/console.h"
#include "cli/options/parser.h"
#include "commands/check/check.h"
#include "commands/compare/compare.h"
#include "commands/completion/completion.h"
#include "commands/doctor/doctor.h"
#include "commands/list/list.h"
#include "commands/manual/manual.h"
#include "commands/record/record.h"
#include "commands/report/report.h"
#include "commands/serve/serve.h"
#include "commands/stat/stat.h"
#include "commands/top/top.h"
#include "perf/command.h"

namespace perftally {
namespace {

constexpr int kErrorStatus = 125;

// In the order of the help and the man page.
constexpr std::array kSubcommands{&kRecordCommand, &kStatCommand,      &kTopCommand,
                                  &kServeCommand,  &kCompareCommand,   &kReportCommand,
                                  &kCheckCommand,  &kListCommand,      &kDoctorCommand,
                                  &kManualCommand, &kCompletionCommand};

constexpr Program kProgram{PERFTALLY_VERSION, kSubcommands};

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: perftally COMMAND [OPTIONS]\n\nCommands:\n");
  for (const SubcommandSpec* command : kSubcommands)
    fmt::print(stream, "  {:12}{}\n", command->name, command->summary);
  fmt::print(stream, "\n`perftally COMMAND --help` lists a command's options, with examples.\n");
}

int dispatch(std::span<const std::string> arguments) {
  if (arguments.empty()) {
    print_usage(stderr);
    return kErrorStatus;
  }
  const std::string name = lower(arguments.front());
  if (name == "--help" || name == "-h" || name == "help") {
    if (arguments.size() > 1) return dispatch(std::array<std::string, 2>{arguments[1], "--help"});
    print_usage(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("perftally {}\n", kProgram.version);
    return 0;
  }
  if (name == "__complete") return run_complete(arguments.subspan(1), kProgram);

  std::vector<std::string> names;
  for (const SubcommandSpec* command : kSubcommands) {
    if (command->name == name) return Parser(*command).run(arguments.subspan(1), kProgram);
    names.emplace_back(command->name);
  }
  const std::string hint = suggest(name, names);
  throw Error(fmt::format("unknown command '{}'", arguments.front()),
              hint.empty() ? "the commands are " + join(names, ", ") : hint);
}

// If a standard stream is closed, the next open() gets its number, and results or messages would go
// to that file. The placeholders close on exec, so a launched command sees the original state.
void reserve_standard_fds() {
  for (int fd = 0; fd <= 2; ++fd)
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
}

// Memory may run out where nothing catches bad_alloc, or where the exception itself cannot be
// allocated. The priority makes this run before the constructors of globals.
__attribute__((constructor(101))) void install_out_of_memory_handler() {
  static const std::terminate_handler usual = std::set_terminate([] {
    if (errno != ENOMEM) usual();
    for (const char* text : {"perftally: error: out of memory\n  hint: ", kMemoryHint, "\n"})
      std::ignore = write_all(STDERR_FILENO, text);
    _exit(kErrorStatus);
  });
}

}  // namespace
}  // namespace perftally

int main(int argc, char** argv) {
  using namespace perftally;
  reserve_standard_fds();
  try {
    const int status = dispatch(std::vector<std::string>(argv + 1, argv + argc));
    if (std::fflush(stdout) != 0) throw system_error("cannot write to standard output", errno);
    return status;
  } catch (const LaunchError& error) {
    print_error(error);
    return error.exit_status();
  } catch (const std::exception& error) {
    print_failure(error);
  }
  return kErrorStatus;
}
