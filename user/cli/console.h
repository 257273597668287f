// perftally's own messages, on standard error.
#pragma once

#include <string_view>

#include "base/error.h"
#include "base/messages.h"

namespace perftally {

// Ends perftally with status 125, for a failure that has been printed already.
class ReportedError : public Error {
 public:
  ReportedError() : Error("an error was reported") {}
};

void print_error(const Error& error);
// The same for any exception. It prints nothing for a ReportedError.
void print_failure(const std::exception& failure);
void print_warning(std::string_view text);
// A line without perftally's name, as perf has some that scripts wait for.
void print_plain(std::string_view text);

// Shows a line that the next one replaces, if standard error is a terminal. A message removes it.
void show_status(std::string_view text);
void clear_status();

// Explanations are printed only if `verbose`.
Messages console_messages(bool verbose);

}  // namespace perftally
