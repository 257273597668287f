// Describes a run's losses in words, for tables, warnings and the HTML page.
#pragma once

#include <string>
#include <vector>

#include "model/tally.h"

namespace perftally {

// Lists the losses that are not zero, such as "3 threads" and "1 record".
std::vector<std::string> list_losses(const Losses& losses);

// Returns the cause and the fix for each kind of loss that is in `losses` but not in `known`.
std::vector<std::string> explain_losses(const Losses& losses, const Losses& known);

}  // namespace perftally
