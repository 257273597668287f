// Tells whether a word belongs to the list before it, which the shell has split at a space.
#pragma once

#include <span>
#include <string>

#include "cli/options/usage.h"

namespace perftally {

// As `cpu-clock` does in `-e page-faults, cpu-clock -- true`. `value` is what the option has so
// far, and `rest` begins with the word in question.
bool continues_list(const OptionUsage& option, const std::string& value,
                    std::span<const std::string> rest, Operands takes);

}  // namespace perftally
