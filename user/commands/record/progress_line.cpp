#include "commands/record/progress_line.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/fd.h"
#include "cli/console.h"

namespace perftally {
namespace {

// Saves the cursor, lets all rows scroll, erases the bottom one, and restores the cursor.
constexpr std::string_view kReleaseBottomRow = "\0337\033[r\033[9999;1H\033[2K\0338";

// The terminal's size when the row was reserved, or 0 rows if it is not.
std::atomic<unsigned> reserved_at_rows = 0;
unsigned reserved_at_columns = 0;

// A single write() does not interleave with the command's output. A terminal that Ctrl-S has
// stopped is skipped, so that it cannot delay the end of the run.
bool write_to_terminal(std::string_view text, int wait_ms = 0) {
  return is_ready(STDERR_FILENO, POLLOUT, wait_ms) && write_all(STDERR_FILENO, text) == 0;
}

void release_bottom_row() {
  constexpr int kWaitMs = 2000;
  if (reserved_at_rows.exchange(0) != 0) write_to_terminal(kReleaseBottomRow, kWaitMs);
}

// The shell must get the whole terminal back after Ctrl-Z.
void release_row_on_stop() {
  struct sigaction action {};
  sigaction(SIGTSTP, nullptr, &action);
  if (action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int number) {
    const int saved = errno;
    release_bottom_row();
    std::ignore = raise(number);
    errno = saved;
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGTSTP, &action, nullptr);
}

bool can_draw_on_terminal() {
  termios modes{};
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return (foreground < 0 || foreground == getpgrp()) && tcgetattr(STDERR_FILENO, &modes) == 0 &&
         (modes.c_lflag & ICANON) != 0;
}

}  // namespace

bool ProgressLine::is_supported() {
  const char* type = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

void ProgressLine::show(std::string_view text) const {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
    size = {.ws_row = 24, .ws_col = 80};
  if (!can_draw_on_terminal() || size.ws_row < 3) return hide();
  text = text.substr(0, size.ws_col - 1U);
  if (!shares_terminal_) {
    if (is_ready(STDERR_FILENO, POLLOUT)) show_status(text);
    return;
  }

  std::string codes;
  // After a change of size, the old line is somewhere below the cursor.
  if (reserved_at_rows != 0 &&
      (reserved_at_rows != size.ws_row || reserved_at_columns != size.ws_col))
    codes = "\033[J";
  // Moving down and up again scrolls by one row if the cursor is on the bottom row.
  if (reserved_at_rows == 0 || !codes.empty()) codes += "\0337\033[r\0338\033D\033[A";
  codes += fmt::format("\0337\033[1;{}r\033[{};1H\033[0m{}\033[K\0338", size.ws_row - 1,
                       size.ws_row, text);
  release_row_on_stop();
  if (!is_ready(STDERR_FILENO, POLLOUT)) return;
  reserved_at_rows = size.ws_row;
  reserved_at_columns = size.ws_col;
  write_to_terminal(codes);
}

void ProgressLine::hide() const {
  shares_terminal_ ? release_bottom_row() : clear_status();
}

}  // namespace perftally
