// Writes an event's weights as text: ASCII histograms, and summary columns for the table.
#pragma once

#include <string>

#include "formats/writer.h"

namespace perftally {

// Writes a chart for each field that was measured, and a line for each memory level.
void write_weights(const std::string& event_name, const EventWeights& weights, const Sink& sink);

// The titles of summary_cells().
std::vector<std::string> summary_titles();
// Blank if there are no samples.
std::vector<std::string> summary_cells(const Histogram& histogram);

}  // namespace perftally
