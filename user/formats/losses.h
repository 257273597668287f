// Says in words what a run lost.
#pragma once

#include <string>
#include <vector>

#include "model/tally.h"

namespace perftally {

// "3 threads", "1 record": the losses that are not zero.
std::vector<std::string> list_losses(const Losses& losses);

// A cause and a remedy for each kind of loss that is in `losses` and not in `known`.
std::vector<std::string> explain_losses(const Losses& losses, const Losses& known);

}  // namespace perftally
