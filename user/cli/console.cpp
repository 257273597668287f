#include "cli/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <tuple>
#include <utility>

#include "base/fd.h"
#include "output/text.h"

namespace perftally {
namespace {

bool shows_status = false;

void print_line(std::string_view prefix, std::string_view text) {
  clear_status();
  // If standard error is gone, there is nowhere to say so.
  std::ignore = write_all(STDERR_FILENO, fmt::format("{}{}\n", prefix, printable(text, "\n")));
}

}  // namespace

void show_status(std::string_view text) {
  if (isatty(STDERR_FILENO) == 0) return;
  shows_status = write_all(STDERR_FILENO, fmt::format("\r{}\033[K", text)) == 0;
}

void clear_status() {
  if (std::exchange(shows_status, false)) std::ignore = write_all(STDERR_FILENO, "\r\033[K");
}

void print_error(const Error& error) {
  print_line("perftally: error: ", error.what());
  if (!error.hint().empty()) print_line("  hint: ", error.hint());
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
