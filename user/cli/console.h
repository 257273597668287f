// perftally's own messages, on standard error.
#pragma once

#include <string_view>

#include "base/error.h"
#include "base/messages.h"

namespace perftally {

void print_error(const Error& error);
void print_warning(std::string_view text);

// Explanations are printed only if `verbose`.
Messages console_messages(bool verbose);

}  // namespace perftally
