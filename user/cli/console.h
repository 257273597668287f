// perftally's own messages, on standard error.
#pragma once

#include <string_view>

#include "base/error.h"
#include "base/messages.h"

namespace perftally {

void print_error(const Error& error);
void print_warning(std::string_view text);
// A line without perftally's name, as perf has some that scripts wait for.
void print_plain(std::string_view text);

// Shows a line that the next one replaces, if standard error is a terminal. A message removes it.
void show_status(std::string_view text);
void clear_status();

// Explanations are printed only if `verbose`.
Messages console_messages(bool verbose);

}  // namespace perftally
