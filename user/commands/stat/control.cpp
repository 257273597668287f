#include "commands/stat/control.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <tuple>

#include "base/error.h"
#include "base/strings.h"
#include "cli/options/parser.h"
#include "cli/output/destination.h"

namespace perftally {
namespace {

// O_RDWR makes perftally a writer too, so it sees no EOF when a script closes the pipe between two
// commands.
Fd open_control_fifo(std::string_view path) {
  const std::string action = fmt::format("cannot open '{}' for --control", path);
  Fd fd(open(std::string(path).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  if (!fd) throw system_error(action, errno, errno == ENOENT ? "make it with mkfifo" : "");
  struct stat status {};
  if (fstat(fd.get(), &status) != 0 || !S_ISFIFO(status.st_mode))
    throw Error(action + ": it is not a named pipe", "make one with mkfifo");
  return fd;
}

Fd copy_control_fd(std::string_view text, int wrong_mode) {
  const int number = static_cast<int>(parse_number("a descriptor of --control", text, 0, INT_MAX));
  require_inherited(number, "--control");
  if ((fcntl(number, F_GETFL) & O_ACCMODE) == wrong_mode)
    throw Error(fmt::format("descriptor {} of --control is not open for {}", number,
                            wrong_mode == O_WRONLY ? "reading" : "writing"),
                "perftally reads commands from the first, and acknowledges on the second");
  return checked_fd(fcntl(number, F_DUPFD_CLOEXEC, 0), "cannot use --control");
}

}  // namespace

ControlChannel::ControlChannel(std::string_view spec) {
  const std::size_t colon = spec.find(':');
  const std::string kind = lower(trim(spec.substr(0, colon)));
  const std::vector<std::string_view> ends = split(spec.substr(colon + 1), ",");
  if (colon == std::string_view::npos || (kind != "fifo" && kind != "fd") || ends.empty() ||
      ends.size() > 2)
    throw Error(fmt::format("--control cannot be '{}'", spec),
                "give fifo:CONTROL[,ACK] or fd:CONTROL[,ACK]");
  control_fd_ = kind == "fifo" ? open_control_fifo(ends[0]) : copy_control_fd(ends[0], O_WRONLY);
  if (ends.size() == 2)
    ack_fd_ = kind == "fifo" ? open_control_fifo(ends[1]) : copy_control_fd(ends[1], O_RDONLY);
}

// A command ends at a newline or NUL, or when the pipe is empty.
std::string ControlChannel::read_command() {
  std::string line;
  for (char byte = 0; line.size() < PIPE_BUF && is_ready(fd(), POLLIN); line += byte) {
    const ssize_t got = read(fd(), &byte, 1);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) control_fd_ = Fd();
    if (got != 1 || byte == '\n' || byte == '\0') break;
  }
  return std::string(trim(line));
}

// perf sends the NUL too, and some scripts read exactly five bytes.
void ControlChannel::acknowledge() const {
  if (ack_fd_ && is_ready(ack_fd_.get(), POLLOUT))
    std::ignore = write_all(ack_fd_.get(), std::string_view("ack\n\0", 5));
}

}  // namespace perftally
