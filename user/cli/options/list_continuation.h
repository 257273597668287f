// Lets the parser rejoin a list that the shell split at a space, as in `-e page-faults, cpu-clock
// -- true`.
#pragma once

#include <span>
#include <string>

#include "cli/options/usage.h"

namespace perftally {

// Returns whether the first word of `rest` belongs to the option's list, and is not an operand.
// `value` is the list so far.
bool continues_list(const OptionUsage& option, const std::string& value,
                    std::span<const std::string> rest, Operands takes);

}  // namespace perftally
