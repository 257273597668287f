#include "cli/console.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/fd.h"
#include "base/resource_limits.h"
#include "cli/signals.h"
#include "formats/escape.h"

namespace perftally {
namespace {

std::atomic<bool> shows_status = false;

// SIGINT and SIGTERM are blocked, so they cannot interrupt a write to a full pipe. Polling first
// lets us drop the message once such a signal has arrived.
bool write_message(std::string_view text) {
  constexpr int kWriteTimeoutMs = 2000;
  static std::atomic<bool> reader_is_stuck = false;
  for (std::size_t at = 0; at < text.size(); at += PIPE_BUF) {
    while (!is_ready(STDERR_FILENO, POLLOUT, reader_is_stuck ? 0 : kWriteTimeoutMs)) {
      if (!Signals::any_received()) continue;
      reader_is_stuck = true;
      return false;
    }
    if (write_all(STDERR_FILENO, text.substr(at, PIPE_BUF)) != 0) return false;
  }
  return true;
}

void print_line(std::string_view prefix, std::string_view text) {
  clear_status();
  // A failure is ignored, because there is nowhere left to report it.
  write_message(fmt::format("{}{}\n", prefix, printable(text, "\n")));
}

}  // namespace

void show_status(std::string_view text) {
  if (isatty(STDERR_FILENO) == 0) return;
  shows_status = write_message(fmt::format("\r{}\033[K", text));
}

void clear_status() {
  if (shows_status.exchange(false)) write_message("\r\033[K");
}

void print_error(const Error& error) {
  print_line("perftally: error: ", error.what());
  if (!error.hint().empty()) print_line("  hint: ", error.hint());
}

void print_failure(const std::exception& failure) {
  if (dynamic_cast<const ReportedError*>(&failure) == nullptr) print_error(as_error(failure));
}

void print_warning(std::string_view text) {
  print_line("perftally: warning: ", text);
}

void print_plain(std::string_view text) {
  print_line("", text);
}

Messages console_messages(bool verbose) {
  Messages messages{.warn = print_warning};
  if (verbose) messages.explain = [](const std::string& text) { print_line("perftally: ", text); };
  return messages;
}

}  // namespace perftally
