// Lets the parser rejoin a list that the shell split at a space, as in `-e page-faults, cpu-clock
// -- true`.
#pragma once

#include <span>
#include <string>

#include <span>

#include "cli/options/option.h"
#include "cli/subcommand.h"

namespace perftally {

// Returns whether the first word of `rest` belongs to the option's list, and is not an operand.
// `value` is the list so far. A word that is also a program's name counts as the command, unless
// `--` follows it.
bool continues_list(const Option& option, const std::string& value,
                    std::span<const std::string> rest, OperandKind operands);

}  // namespace perftally
