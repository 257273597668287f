// Shows what changed between the two runs of a comparison. See model/comparison.h.
#pragma once

#include "formats/writer.h"

namespace perftally {

// As a table, JSON or CSV. `rows` is a comparison, regrouped by the keys to show.
void write_diff(const Report& rows, const OutputOptions& options, const Sink& sink);

// Folded stacks with the old count and the new one. `event` is the index of either in the events of
// the comparison, whose rows are not by code.
void write_folded_diff(const Report& comparison, std::size_t event, const Sink& sink);

}  // namespace perftally
