// Prints errors, warnings and the status line of every command on standard error.
#pragma once

#include <string_view>

#include "base/error.h"
#include "base/messages.h"

namespace perftally {

// Thrown after a failure has been printed. main() exits with status 125 and prints nothing more.
class ReportedError : public Error {
 public:
  ReportedError() : Error("an error was reported") {}
};

void print_error(const Error& error);
// Prints any exception as an error, except for a ReportedError.
void print_failure(const std::exception& failure);
void print_warning(std::string_view text);
// Prints a line without the "perftally:" prefix. Scripts wait for some of perf's lines verbatim.
void print_plain(std::string_view text);

// Shows a status line if standard error is a terminal. The next status or message replaces it.
void show_status(std::string_view text);
void clear_status();

// Returns callbacks that print on standard error. Explanations are printed only if `verbose`.
Messages console_messages(bool verbose);

}  // namespace perftally
