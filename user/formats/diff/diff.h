// Writes the output of `report --diff`. The input is a Report with `is_comparison` set, which
// commands/report builds from two runs.
#pragma once

#include "formats/writer.h"

namespace perftally {

// Writes a table, JSON or CSV. `rows` is a comparison, regrouped by the keys to show.
void write_diff(const Report& rows, const OutputOptions& options, const Sink& sink);

// Writes folded stacks with the old and the new count. `event` is the index of either run's event.
// The comparison's rows must not be by function or DSO.
void write_folded_diff(const Report& comparison, std::size_t event, const Sink& sink);

}  // namespace perftally
